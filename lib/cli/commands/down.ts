import { isRunning, runningState } from '../../deployment/local-state.ts';
import { poll } from '../../io/poll.ts';
import { defineCommand } from '../shell/command.ts';

const PATIENCE_MS = 20_000;

export default defineCommand({
  summary: 'Stop everything that "up" started',
  async run() {
    const state = runningState();
    if (!state) return console.log('Nothing is running.');
    process.kill(state.pid, 'SIGTERM');
    const hasEnded = (): Promise<boolean | undefined> =>
      poll(() => !isRunning(state), { everyMs: 25, forMs: PATIENCE_MS });
    // After a kill, its reaper ends the servers.
    while (!(await hasEnded())) process.kill(state.pid, 'SIGKILL');
    console.log('Stopped.');
  },
});
