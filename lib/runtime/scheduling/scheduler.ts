import { randomUUID } from 'node:crypto';
import type { Backoff } from '../../controller/settings.ts';
import { mergeOrigins, type Origin } from '../../formats/cause.ts';
import type { KeyItem } from '../../formats/key-item.ts';
import { type FollowUp, type Key, keyOf, originOf } from '../../formats/message.ts';
import type { Claim, Clock, KeyTable, Queue } from './ports.ts';
import {
  contentionSeconds,
  DEFAULT_SKEW_MS,
  type Delivery,
  explainRefusal,
  followsKnownRun,
  isObsolete,
  LEASE_MARGIN_MS,
  MAX_DELAY_SECONDS,
  needOf,
} from './protocol.ts';
import { type RunResult, type Settlement, settle } from './settlement.ts';

export interface SchedulerOptions {
  table: KeyTable;
  queue: Queue;
  clock: Clock;
  backoff: Backoff;
  skewMs?: number;
  random?: () => number;
}

export interface Run {
  key: Key;
  number: number;
  failures: number;
  trigger: Delivery;
  memo?: string;
  /** The origins of all the messages that share this run. */
  origin?: Origin;
}

/** Runs one reconcile. It reports a failure and never throws one. */
export type Work = (run: Run) => Promise<RunResult>;

export type Handled = 'obsolete' | 'hopped' | 'deferred' | Settlement;

/** Most runs are short, and a queue's shortest delay is a second. */
const WAITS_IN_PROCESS_MS = [20, 60, 150];
const YOUNG_LEASE_MS = 1_000;
const MAX_ACQUIRE_ATTEMPTS = 10;

/** Gives a standard queue the promises of a work queue. It holds the I/O; `protocol.ts` holds the rules. */
export class Scheduler {
  readonly #options: Required<SchedulerOptions>;

  constructor({ skewMs = DEFAULT_SKEW_MS, random = Math.random, ...options }: SchedulerOptions) {
    this.#options = { ...options, skewMs, random };
  }

  /**
   * Handles one key's messages from one batch. If it returns, all of them may be acknowledged.
   * `invocationEnd` is when the sandbox will be killed.
   */
  async handle(deliveries: readonly Delivery[], invocationEnd: number, work: Work): Promise<Handled[]> {
    const handled: Handled[] = [];
    const sorted = deliveries.toSorted(mostDemandingFirst);
    for (const [index, delivery] of sorted.entries()) {
      const origin = mergeOrigins(sorted.slice(index).map(({ message }) => originOf(message)));
      const outcome = await this.#handleOne(delivery, origin, invocationEnd, work);
      handled.push(outcome);
      // A run that began after the whole batch arrived, or a follow-up that will bring one, serves the rest too.
      if (outcome !== 'obsolete' && outcome !== 'hopped') break;
    }
    return handled;
  }

  async #handleOne(delivery: Delivery, origin: Origin, invocationEnd: number, work: Work): Promise<Handled> {
    const { table, queue, clock, skewMs } = this.#options;
    const { message } = delivery;
    const key = keyOf(message);
    let need = needOf(delivery, skewMs);

    if (message.type === 'follow-up' && message.dueAt !== undefined && message.dueAt > clock.now() + skewMs) {
      const item = await table.read(key);
      if (isObsolete(need, item)) return 'obsolete';
      // A timer that follows no known run could never become obsolete, so it runs now, as an event.
      if (followsKnownRun(need, item)) {
        await this.#sendTimer(key, message.after, message.dueAt - clock.now());
        return 'hopped';
      }
    }

    const waits = [...WAITS_IN_PROCESS_MS];
    for (let attempt = 0; attempt < MAX_ACQUIRE_ATTEMPTS; attempt++) {
      const claim: Claim = {
        ...need,
        holder: randomUUID(),
        now: clock.now(),
        leaseEnd: invocationEnd + LEASE_MARGIN_MS,
      };
      const { acquired, item } = await table.acquire(key, claim);
      const verdict = acquired ? 'ours' : explainRefusal(claim, item);
      if (verdict === 'ours') return this.#run(delivery, origin, item, work);
      if (verdict === 'obsolete') return 'obsolete';
      if (verdict === 'passed') continue;

      // The current run may have read the object before our change, so we need one that starts later.
      const after = followsKnownRun(need, item) ? need.after : item.run;
      const isReplay = message.type === 'dead-letter';
      if (!isReplay) need = { after, changedBy: need.changedBy };

      const wait =
        clock.now() - item.leasedAt < YOUNG_LEASE_MS && item.completed < item.run ? waits.shift() : undefined;
      if (wait === undefined) {
        // A message, not a mark on the item: the holder may crash, and then nobody would see the mark.
        await queue.send(
          isReplay ? message : { type: 'follow-up', ...key, ...origin, after },
          contentionSeconds(item, clock.now()),
        );
        return 'deferred';
      }
      await clock.sleep(wait);
    }
    throw new Error(`the key changed hands during each of ${MAX_ACQUIRE_ATTEMPTS} attempts to acquire it`);
  }

  async #run(trigger: Delivery, origin: Origin, acquired: KeyItem, work: Work): Promise<Settlement> {
    const { table, queue, clock, backoff, random } = this.#options;
    const key = keyOf(trigger.message);
    const item =
      trigger.message.type === 'dead-letter' ? { ...acquired, failures: 0, lettered: false } : acquired;
    const began = clock.now();

    const result = await work({
      key,
      number: item.run,
      failures: item.failures,
      trigger,
      origin,
      memo: item.memo,
    });

    const settlement = settle({ item, began }, result, backoff, clock.now(), random());
    const { timerSeconds, letter, release } = settlement;
    // Send first. Releasing makes this message obsolete, so after a crash between
    // the two calls its redelivery would be dropped and the key would have no timer.
    if (timerSeconds !== undefined) await this.#sendTimer(key, item.run, timerSeconds * 1000);
    if (letter) await queue.sendDeadLetter({ type: 'dead-letter', ...key, ...letter });
    // A refusal means that a later run holds the key, and its own message stays until it completes.
    await table.release(key, item.run, release);
    return settlement;
  }

  #sendTimer(key: Key, after: number, delayMs: number): Promise<void> {
    const { queue, clock } = this.#options;
    const seconds = Math.max(0, Math.ceil(delayMs / 1000));
    const followUp: FollowUp = { type: 'follow-up', ...key, after };
    if (seconds <= MAX_DELAY_SECONDS) return queue.send(followUp, seconds);
    return queue.send({ ...followUp, dueAt: clock.now() + delayMs }, MAX_DELAY_SECONDS);
  }
}

const RANK = { 'dead-letter': 0, event: 1, 'follow-up': 2 };

function mostDemandingFirst(a: Delivery, b: Delivery): number {
  const afterOf = ({ message }: Delivery): number => (message.type === 'follow-up' ? message.after : 0);
  return RANK[a.message.type] - RANK[b.message.type] || afterOf(b) - afterOf(a) || b.sentAt - a.sentAt;
}
