import { stateDirectory } from '../../deployment/local-state.ts';
import { supervise } from '../../local/daemon/supervise.ts';
import { defineCommand, UsageError, wholeNumber } from '../shell/command.ts';

export default defineCommand({
  summary: "Run this folder's CDK app (or the default app) on this machine",
  flags: {
    detach: { type: 'boolean', help: 'return when it is ready, and leave it running' },
    watch: { type: 'boolean', help: 'reload controllers when their source changes' },
    clusters: {
      type: 'string',
      value: 'N',
      help: 'how many clusters to start: local, local-2, … (default: 1)',
    },
    spare: {
      type: 'string',
      value: 'N',
      help: 'how many more to start that have not joined: spare, spare-2, …',
    },
    context: {
      type: 'string',
      multiple: true,
      short: 'c',
      value: 'KEY=VALUE',
      help: 'CDK context; may be repeated',
    },
  },
  async run(_operands, { detach = false, watch, clusters = '1', spare = '0', context = [] }) {
    const options = {
      detach,
      watch,
      directory: stateDirectory(),
      projectDirectory: process.cwd(),
      clusters: wholeNumber('clusters', clusters, 1, 16),
      spare: wholeNumber('spare', spare, 0, 16),
      context: Object.fromEntries(context.map(parsePair)),
    };
    const runtime = await supervise(options, (step) => console.log(step));
    console.log(`Ready. Logs are in ${options.directory}/logs. To use it:\n\n  eval "$(npx outboard env)"\n`);
    const { OUTBOARD_DASHBOARD_URL } = runtime.environment;
    if (OUTBOARD_DASHBOARD_URL) console.log(`The dashboard is at ${OUTBOARD_DASHBOARD_URL}`);
    console.log(detach ? 'Stop it with "outboard down".' : 'Stop it with Ctrl-C.');
    if (!detach) await runtime.ended;
  },
});

function parsePair(pair: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (key === undefined || value === undefined)
    throw new UsageError(`--context takes KEY=VALUE, not "${pair}"`);
  return [key, value];
}
