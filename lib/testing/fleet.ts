import type { Key } from '../formats/message.ts';
import type { CrashRule } from './crashing-connection.ts';
import type { RunRecord, Worker } from './worker.ts';

const MAX_ROUNDS = 200;

/** The workers of a test and the clock that they share. */
export class Fleet {
  readonly workers: Worker[] = [];
  now = Date.now();
  crashRuleFor: ((key: Key) => CrashRule | undefined) | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  /** Calls take turns, so that one never returns while another still has a run in flight. */
  advance(milliseconds: number): Promise<RunRecord[]> {
    const result = this.#turn.then(() => this.#advance(milliseconds));
    this.#turn = result.catch(() => undefined);
    return result;
  }

  async #advance(milliseconds: number): Promise<RunRecord[]> {
    const runs: RunRecord[] = [];
    const end = this.now + milliseconds;
    await this.#settle(runs);
    while (this.now < end) {
      this.now = Math.min(end, ...this.workers.map(({ queue }) => queue.nextVisibleAt));
      await this.#settle(runs);
    }
    return runs;
  }

  async #settle(runs: RunRecord[]): Promise<void> {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      let wasBusy = false;
      for (const worker of this.workers) wasBusy = (await worker.step(runs)) || wasBusy;
      if (!wasBusy) return;
    }
    const { controller, name } = runs.at(-1) ?? {};
    throw new Error(
      `still not settled after ${MAX_ROUNDS} rounds; the last run was of "${controller}" on ${name}`,
    );
  }
}
