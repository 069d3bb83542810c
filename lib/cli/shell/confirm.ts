import { createInterface } from 'node:readline/promises';

/** Asks the person at the keyboard. With nobody there, the answer is no. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const lines = createInterface({ input: process.stdin, output: process.stdout });
  try {
    return /^y(es)?$/i.test((await lines.question(`${question} [y/N] `).catch(() => '')).trim());
  } finally {
    lines.close();
  }
}
