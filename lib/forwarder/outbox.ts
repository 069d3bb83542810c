import { setTimeout as sleep } from 'node:timers/promises';
import { mergeOrigins } from '../formats/cause.ts';
import type { EventMessage } from '../formats/message.ts';
import { messageOf } from '../kube/errors.ts';
import { log } from './log.ts';
import { Pacer } from './pacer.ts';

/** What an event says beside its key. */
export type Reason = Pick<EventMessage, 'causes' | 'more' | 'ifRanSince'>;

/** Sends at most ten keys and returns those that were refused. */
export type SendKeys = (batch: Map<string, Reason>) => Promise<string[]>;

/** How long a key waits for company: hardly at all, unless keys are coming fast enough to fill a batch. */
const QUIET_MERGE_MS = 1;
const BUSY_MERGE_MS = 50;
const BATCH_SIZE = 10;
const MAX_RETRY_MS = 5_000;

/** The keys waiting for one queue. Repeats merge, so an outage of SQS holds at most one entry for each object. */
export class Outbox {
  sent = 0;
  failures = 0;
  readonly #sendKeys: SendKeys;
  readonly #maxSenders: number;
  readonly #pending = new Map<string, Reason>();
  /** The reasons of the keys that the pacer holds. */
  readonly #paced = new Map<string, Reason>();
  readonly #pacer = new Pacer((id) => {
    this.add(id, this.#paced.get(id) ?? {});
    this.#paced.delete(id);
  });
  readonly #senders = new Set<Promise<void>>();
  /** When each of the last batch's worth of keys was added. */
  readonly #arrivals: number[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isOpen = false;

  constructor(sendKeys: SendKeys, maxSenders = 8) {
    this.#maxSenders = maxSenders;
    this.#sendKeys = sendKeys;
  }

  get size(): number {
    return this.#pending.size + this.#pacer.size;
  }

  has(id: string): boolean {
    return this.#pending.has(id);
  }

  /** Takes back a key that has not left yet. */
  take(id: string): Reason | undefined {
    const reason = this.#pending.get(id);
    this.#pending.delete(id);
    return reason;
  }

  add(id: string, reason: Reason): void {
    mergeInto(this.#pending, id, reason);
    if (!this.#isOpen) return;
    const now = performance.now();
    const earlier = this.#arrivals.push(now) > BATCH_SIZE ? this.#arrivals.shift() : undefined;
    const isBusy = earlier !== undefined && now - earlier < 2 * BUSY_MERGE_MS;
    this.#startSenders(BATCH_SIZE);
    this.#sendRestAfter(isBusy ? BUSY_MERGE_MS : QUIET_MERGE_MS);
  }

  /** For the owner of an object that changed: its repeats may wait a moment. */
  addOwner(id: string, reason: Reason): void {
    // A key that has not left yet needs no second message.
    if (this.#pending.has(id)) {
      mergeInto(this.#pending, id, reason);
      return;
    }
    mergeInto(this.#paced, id, reason);
    this.#pacer.add(id);
  }

  /** Until this is called, keys only gather. */
  open(): void {
    this.#isOpen = true;
    this.#startSenders();
  }

  /** Resolves when every key added so far has been accepted. */
  async flush(): Promise<void> {
    this.#pacer.release();
    while (this.#pending.size > 0 || this.#senders.size > 0) {
      this.#startSenders();
      await Promise.all(this.#senders);
    }
  }

  #sendRestAfter(milliseconds: number): void {
    if (this.#pending.size === 0) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      return;
    }
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#startSenders();
    }, milliseconds);
  }

  #startSenders(smallestBatch = 1): void {
    while (this.#pending.size >= smallestBatch && this.#senders.size < this.#maxSenders) {
      const sender = this.#drain().finally(() => {
        this.#senders.delete(sender);
        // With no timer running, whatever is left has waited its time already.
        this.#startSenders(this.#timer ? BATCH_SIZE : 1);
      });
      this.#senders.add(sender);
    }
  }

  async #drain(): Promise<void> {
    let retryMs = 50;
    do {
      // A key leaves the set before it is sent, so a change during the send queues it again.
      const batch = new Map(this.#pending.entries().take(BATCH_SIZE));
      for (const id of batch.keys()) this.#pending.delete(id);
      const refused = await this.#sendKeys(batch).catch((error) => {
        if (retryMs === 50)
          log('WARN', 'cannot send to the queue; holding the keys', { error: messageOf(error) });
        return [...batch.keys()];
      });
      this.sent += batch.size - refused.length;
      if (refused.length === 0) return;
      this.failures += refused.length;
      retryMs = Math.min(retryMs * 2, MAX_RETRY_MS);
      await sleep(retryMs);
      for (const id of refused) mergeInto(this.#pending, id, batch.get(id) ?? {});
    } while (this.#pending.size > 0);
  }
}

/** The merged event keeps a condition only if both had one. */
export function mergeReasons(earlier: Reason, later: Reason): Reason {
  if (earlier === later) return later;
  const ifRanSince = Math.min(earlier.ifRanSince ?? 0, later.ifRanSince ?? 0);
  return { ...mergeOrigins([earlier, later]), ...(ifRanSince > 0 && { ifRanSince }) };
}

function mergeInto(reasons: Map<string, Reason>, id: string, reason: Reason): void {
  reasons.set(id, mergeReasons(reasons.get(id) ?? reason, reason));
}
