import { Deployment } from '../../deployment/deployment.ts';
import { setPolling } from '../../deployment/mapping.ts';
import { defineCommand, STACK_FLAG } from '../shell/command.ts';

export default defineCommand({
  summary: 'Let a paused controller reconcile again, starting with the events that waited',
  operands: ['CONTROLLER'],
  flags: STACK_FLAG,
  async run([name = ''], flags) {
    const changed = await setPolling(await Deployment.fromFlags(flags), name, true);
    console.log(changed ? `${name} is running again.` : `${name} was not paused.`);
  },
});
