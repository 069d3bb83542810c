import { Deployment } from '../../deployment/deployment.ts';
import { setPolling } from '../../deployment/mapping.ts';
import { defineCommand, STACK_FLAG } from '../shell/command.ts';

export default defineCommand({
  summary: 'Stop a controller from reconciling; its events wait in its queue',
  operands: ['CONTROLLER'],
  flags: STACK_FLAG,
  async run([name = ''], flags) {
    const changed = await setPolling(await Deployment.fromFlags(flags), name, false);
    console.log(`${name} ${changed ? 'is now' : 'was already'} paused. Runs that have begun will finish.`);
    console.log(`Its queue keeps events for 7 days. Continue with "outboard resume ${name}".`);
  },
});
