import { formatTable } from '../../lib/cli/shell/output.ts';
import { printable } from '../../lib/io/text.ts';
import { messageOf } from '../../lib/kube/errors.ts';

type Outcome = 'passed' | 'FAILED' | 'not tried';

/** The outcome of each check, in the order in which they ran. */
export class Report {
  readonly #rows: { outcome: Outcome; what: string; detail: string }[] = [];

  get hasFailed(): boolean {
    return this.#rows.some(({ outcome }) => outcome === 'FAILED');
  }

  /** Says whether it passed. */
  async check(what: string, action: () => Promise<unknown>): Promise<boolean> {
    console.error(`${new Date().toTimeString().slice(0, 8)} ${what}`);
    try {
      await action();
      this.#rows.push({ outcome: 'passed', what, detail: '' });
      return true;
    } catch (error) {
      this.#rows.push({ outcome: 'FAILED', what, detail: messageOf(error) });
      return false;
    }
  }

  notTried(what: string, why: string): void {
    this.#rows.push({ outcome: 'not tried', what, detail: why });
  }

  toString(): string {
    const table = this.#rows.map(({ outcome, what, detail }) => [
      outcome,
      what,
      outcome === 'FAILED' ? '' : detail,
    ]);
    const failures = this.#rows.filter(({ outcome }) => outcome === 'FAILED');
    return [formatTable(table), ...failures.map(({ what, detail }) => printable(`${what}:\n${detail}`))].join(
      '\n\n',
    );
  }
}
