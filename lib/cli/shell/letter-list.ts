import type { Letter } from '../../deployment/dead-letters/letter.ts';
import { visitLetters } from '../../deployment/dead-letters/visit.ts';
import { counted, formatAge } from '../../io/text.ts';
import { qualifiedName } from '../../kube/objects.ts';
import { interruption } from './interruption.ts';
import { type LetterFlags, select } from './letter-selection.ts';
import { formatTable, printJson } from './output.ts';

/** Prints the selected letters. `verb` makes it the dry run of that command. */
export async function printLetters(flags: LetterFlags, verb?: string): Promise<void> {
  const letters: Letter[] = [];
  await visitLetters(await select(flags), {
    signal: interruption(),
    summary: () => `${letters.length} selected`,
    async take(found) {
      letters.push(...found.map(({ letter }) => letter));
      return [];
    },
  });
  // Printing comes last: a closed pipe ends the process, which must hold no letter by then.
  const order = (letter: Letter): string =>
    [letter.controller, letter.cluster, letter.namespace, letter.name, letter.sentAt].join(' ');
  letters.sort((a, b) => (order(a) < order(b) ? -1 : 1));

  if (flags.json) return printJson(letters);
  if (letters.length === 0) return console.log('No dead letters.');
  const header = ['CONTROLLER', 'CLUSTER', 'KEY', 'AGE', 'FAILURES', 'ERROR'];
  console.log(formatTable([header, ...letters.map(rowOf)]));
  if (verb) console.log(`\nWould ${verb} ${counted(letters.length, 'letter')}.`);
}

function rowOf(letter: Letter): (string | number)[] {
  const { controller, cluster, name, id, sentAt, failures, error } = letter;
  const key = name ? qualifiedName(letter) : `(id ${id})`;
  return [controller, cluster || '-', key, formatAge(Date.now() - Date.parse(sentAt)), failures, error];
}
