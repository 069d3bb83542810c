/** Reports on standard error: one line that is rewritten on a terminal, and otherwise a line now and then. */
export class Progress {
  readonly #intervalMs = process.stderr.isTTY ? 100 : 2_000;
  #shownAt = Date.now();

  show(text: string): void {
    if (Date.now() - this.#shownAt < this.#intervalMs) return;
    this.#shownAt = Date.now();
    process.stderr.write(process.stderr.isTTY ? `\r\u001B[K${text}` : `${text}\n`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\u001B[K');
  }
}

const BAR_WIDTH = 24;

export function progressBar(done: number, total: number): string {
  return `[${'#'.repeat(Math.floor((done / total) * BAR_WIDTH)).padEnd(BAR_WIDTH)}] ${done} of ${total}`;
}
