import type { Backoff } from '../../controller/settings.ts';
import type { KeyItem } from '../../formats/key-item.ts';
import type { KeyMessage } from '../../formats/message.ts';
import type { Claim, Need } from './ports.ts';

// The rules of scheduling, with no I/O. docs/architecture.md gives the reasoning.

/** How far SQS's clock may be behind a sandbox's. */
export const DEFAULT_SKEW_MS = 250;
/** How far the clocks of two sandboxes may be apart. */
export const LEASE_MARGIN_MS = 3_000;
export const MAX_DELAY_SECONDS = 900;
const MAX_CONTENTION_SECONDS = 30;

export interface Delivery {
  message: KeyMessage;
  /** `SentTimestamp`, on SQS's clock. */
  sentAt: number;
}

export function needOf({ message, sentAt }: Delivery, skewMs: number): Need {
  switch (message.type) {
    case 'event':
      return { changedBy: sentAt + skewMs };
    case 'follow-up':
      return { after: message.after, changedBy: sentAt + skewMs };
    // A replay must run even if it keeps its old timestamp, or the streak would go on with no letter.
    case 'dead-letter':
      return {};
  }
}

/** `after > run` means that the item expired or was restored, so the follow-up counts as an event. */
export function followsKnownRun(need: Need, item: KeyItem): need is Need & { after: number } {
  return need.after !== undefined && need.after <= item.run;
}

export function isObsolete(need: Need, item: KeyItem): boolean {
  // Completed, not started: a run that started may yet crash, and with it the timer that it would set.
  if (followsKnownRun(need, item)) return item.completed > need.after;
  return need.changedBy !== undefined && need.changedBy < item.covered;
}

/** A key with no item counts, since its item may have been lost. */
export function hasRunSince(item: KeyItem, time: number): boolean {
  return item.run === 0 || item.completed < item.run || item.endedAt >= time;
}

/** The condition of the acquiring write. The holder test keeps a late duplicate of that write from taking effect. */
export function mayAcquire(claim: Claim, item: KeyItem): boolean {
  return item.leaseEnd < claim.now && item.holder !== claim.holder && !isObsolete(claim, item);
}

export type Refusal = 'ours' | 'obsolete' | 'leased' | 'passed';

/** Explains a refused acquire from the item. */
export function explainRefusal(claim: Claim, item: KeyItem): Refusal {
  // The write took effect, its reply was lost, and the SDK's retry met our own lease.
  if (item.holder === claim.holder) return 'ours';
  if (isObsolete(claim, item)) return 'obsolete';
  return item.leaseEnd >= claim.now ? 'leased' : 'passed';
}

/** A run that has been long will likely go on, so the wait grows with its age. */
export function contentionSeconds(item: KeyItem, now: number): number {
  const left = item.leaseEnd - now;
  const wait = item.completed === item.run ? left : Math.min((now - item.leasedAt) / 2, left);
  return Math.min(MAX_CONTENTION_SECONDS, Math.max(1, Math.ceil(wait / 1000)));
}

/** Doubles with each failure, less up to a quarter at random so that keys which failed together drift apart. */
export function backoffSeconds(
  { initialSeconds, maxSeconds }: Backoff,
  failures: number,
  random: number,
): number {
  const full = Math.min(maxSeconds, initialSeconds * 2 ** Math.min(failures - 1, 30));
  return Math.max(initialSeconds, Math.round(full * (1 - random / 4)));
}
