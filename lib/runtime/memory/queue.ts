import type { DeadLetter, KeyMessage } from '../../formats/message.ts';
import type { Queue } from '../scheduling/ports.ts';
import type { Delivery } from '../scheduling/protocol.ts';

/** A stand-in for SQS whose delays run on a given clock. */
export class MemoryQueue implements Queue {
  readonly deadLetters: DeadLetter[] = [];
  readonly #now: () => number;
  #waiting: (Delivery & { visibleAt: number })[] = [];

  constructor(now: () => number) {
    this.#now = now;
  }

  /** Infinity when the queue is empty. */
  get nextVisibleAt(): number {
    return this.#waiting.reduce(
      (earliest, { visibleAt }) => Math.min(earliest, visibleAt),
      Number.POSITIVE_INFINITY,
    );
  }

  async send(message: KeyMessage, delaySeconds: number): Promise<void> {
    this.#waiting.push({ message, sentAt: this.#now(), visibleAt: this.#now() + delaySeconds * 1000 });
  }

  async sendDeadLetter(letter: DeadLetter): Promise<void> {
    this.deadLetters.push(letter);
  }

  takeVisible(): Delivery[] {
    const visible = this.#waiting.filter(({ visibleAt }) => visibleAt <= this.#now());
    this.#waiting = this.#waiting.filter(({ visibleAt }) => visibleAt > this.#now());
    return visible;
  }
}
