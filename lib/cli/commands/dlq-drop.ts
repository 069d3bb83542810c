import { visitLetters } from '../../deployment/dead-letters/visit.ts';
import { counted } from '../../io/text.ts';
import { defineCommand } from '../shell/command.ts';
import { interruption } from '../shell/interruption.ts';
import { printLetters } from '../shell/letter-list.ts';
import { DRY_RUN_FLAG, LETTER_FLAGS, requireSelector, select } from '../shell/letter-selection.ts';
import { printJson } from '../shell/output.ts';

export default defineCommand({
  summary: 'Delete dead letters without replaying them',
  flags: { ...LETTER_FLAGS, ...DRY_RUN_FLAG },
  async run(_operands, flags) {
    requireSelector(flags);
    if (flags['dry-run']) return printLetters(flags, 'drop');

    let dropped = 0;
    await visitLetters(await select(flags), {
      signal: interruption(),
      summary: () => `${dropped} dropped`,
      async take(letters) {
        dropped += letters.length;
        return letters;
      },
    });
    if (flags.json) printJson({ dropped });
    else console.log(`Dropped ${counted(dropped, 'letter')}.`);
  },
});
