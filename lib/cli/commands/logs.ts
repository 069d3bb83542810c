import { Deployment } from '../../deployment/deployment.ts';
import { formatLogLine, readLogs } from '../../deployment/logs.ts';
import { defineCommand, STACK_FLAG, UsageError } from '../shell/command.ts';
import { interruption } from '../shell/interruption.ts';
import { parseKeyOperand, spellingsOf } from '../shell/key-operand.ts';
import { printJson } from '../shell/output.ts';

const UNIT_MS: Record<string, number> = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export default defineCommand({
  summary: "Print a controller's log, or one key's story",
  operands: ['CONTROLLER', '[KEY]'],
  flags: {
    follow: { type: 'boolean', short: 'f', help: 'keep printing new lines' },
    since: { type: 'string', value: 'AGE', help: 'how far back to start, such as 10m or 2d (default: 1h)' },
    cluster: { type: 'string', value: 'ID', help: "only this cluster's lines" },
    json: { type: 'boolean', help: 'print a JSON object on each line' },
    ...STACK_FLAG,
  },
  async run([controller = '', key], flags) {
    const { follow, since = '1h', cluster, json } = flags;
    const [, amount, unit = ''] = /^(\d{1,6})([smhd])$/.exec(since) ?? [];
    if (!amount) throw new UsageError(`--since takes an age such as 90s, 10m, 3h or 2d, not "${since}"`);
    const keys = key === undefined ? undefined : spellingsOf(parseKeyOperand(key));
    const deployment = await Deployment.fromFlags(flags);

    const lines = readLogs(deployment, {
      group: deployment.controller(controller).logGroup,
      from: Math.max(0, Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0)),
      keys,
      cluster,
      followUntil: follow ? interruption() : undefined,
    });
    let isEmpty = true;
    for await (const line of lines) {
      isEmpty = false;
      if (json) printJson(line, 0);
      else console.log(formatLogLine(line));
    }
    if (isEmpty && !follow) console.error(`No lines in the last ${since}; --since looks further back.`);
  },
});
