import { PRICES } from './prices.ts';

/** What one reconcile uses. */
export type Usage = Record<
  'sqs' | 'writes' | 'reads' | 'invocations' | 'gigabyteSeconds' | 'logBytes',
  number
>;

/** The START, END and REPORT lines that Lambda logs for each invocation, and its stand-in does not. */
const PLATFORM_LOG_BYTES = 350;

export function callsPrice(usage: Usage, isFair: boolean): number {
  return (
    usage.sqs * (PRICES.sqsRequest + (isFair ? PRICES.fairQueueRequest : 0)) +
    usage.writes * PRICES.tableWrite +
    usage.reads * PRICES.tableRead +
    usage.invocations * PRICES.invocation +
    usage.gigabyteSeconds * PRICES.gigabyteSecond
  );
}

/** Taken in, and kept for a month. */
export function logsPrice({ logBytes, invocations }: Usage): number {
  return (logBytes + invocations * PLATFORM_LOG_BYTES) * (PRICES.logByte + PRICES.storedLogByteMonth);
}
