import { Replayer } from '../../deployment/dead-letters/replay.ts';
import { visitLetters } from '../../deployment/dead-letters/visit.ts';
import { counted } from '../../io/text.ts';
import { defineCommand, wholeNumber } from '../shell/command.ts';
import { interruption } from '../shell/interruption.ts';
import { printLetters } from '../shell/letter-list.ts';
import { DRY_RUN_FLAG, LETTER_FLAGS, requireSelector, select } from '../shell/letter-selection.ts';
import { printJson } from '../shell/output.ts';

export default defineCommand({
  summary: "Send dead letters back to their queues, which resets their keys' backoff",
  flags: {
    ...LETTER_FLAGS,
    ...DRY_RUN_FLAG,
    rate: { type: 'string', value: 'N', help: 'the most letters a second (default: 500)' },
  },
  async run(_operands, flags) {
    requireSelector(flags);
    const rate = wholeNumber('rate', flags.rate ?? '500', 1, 100_000);
    if (flags['dry-run']) return printLetters(flags, 'replay');

    const selection = await select(flags);
    const replayer = new Replayer(rate, interruption());
    const { counts } = replayer;
    try {
      await visitLetters(selection, replayer);
    } finally {
      if (flags.json) printJson(counts);
      else console.log(describe(counts));
    }
    if (counts.refused > 0)
      throw new Error(
        `SQS refused ${counted(counts.refused, 'letter')}, now left in place: ${replayer.refusal}`,
      );
  },
});

function describe({ replayed, failedAgain, heartbeats }: Replayer['counts']): string {
  return [
    `Replayed ${counted(replayed, 'letter')}.`,
    failedAgain > 0 && `${failedAgain} failed again at once; see "outboard dlq list".`,
    heartbeats > 0 && `Dropped ${counted(heartbeats, 'stale heartbeat')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
