import { defineCommand } from '../shell/command.ts';
import { printLetters } from '../shell/letter-list.ts';
import { LETTER_FLAGS } from '../shell/letter-selection.ts';

export default defineCommand({
  summary: 'List dead letters with their keys and errors',
  flags: LETTER_FLAGS,
  run: (_operands, flags) => printLetters(flags),
});
