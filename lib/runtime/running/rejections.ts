import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import type { Log } from '../../controller/context.ts';
import { messageOf } from '../../kube/errors.ts';

const currentRun = new AsyncLocalStorage<(reason: unknown) => void>();

/** Gives each unhandled rejection to the run that made the promise. Lambda's own listener would end the sandbox. */
export function containRejections(log: Log): void {
  process.removeAllListeners('unhandledRejection');
  process.on('unhandledRejection', (reason) => {
    const report = currentRun.getStore();
    if (report) report(reason);
    else log.error('a promise outside any run was rejected', { error: messageOf(reason) });
  });
}

/** Runs `work`, and returns with its value the first rejection that it left unhandled. Later ones are logged. */
export async function catchingRejections<T>(
  log: Log,
  work: () => Promise<T>,
): Promise<[T, Error | undefined]> {
  let first: Error | undefined;
  let hasEnded = false;
  const report = (cause: unknown): void => {
    const error = new Error(`a promise was rejected and nothing awaited it: ${messageOf(cause)}`, { cause });
    if (cause instanceof Error) error.stack = cause.stack;
    if (hasEnded)
      log.error('a run left work behind that has failed', { error: error.message, stack: error.stack });
    else first ??= error;
  };
  const value = await currentRun.run(report, work);
  // The end of a run aborts the calls that it forgot to await, and Node reports those in this turn of its loop.
  await setImmediate();
  hasEnded = true;
  return [value, first];
}
