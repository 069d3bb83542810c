import { setMaxListeners } from 'node:events';

export class DeadlineError extends Error {
  override readonly name = 'DeadlineError';

  constructor() {
    super('the run reached its deadline; do less in one run and requeue, or raise timeoutSeconds');
  }
}

export type Bounded<T> =
  | { status: 'returned'; value: T }
  | { status: 'threw'; error: unknown }
  /** `stopped` is false if the work was still going when we gave up on it. */
  | { status: 'overran'; stopped: boolean };

/** Runs work whose signal fires after `abortAfterMs` or when it ends, and waits no longer than `giveUpAfterMs`. */
export async function runBounded<T>(
  abortAfterMs: number,
  giveUpAfterMs: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<Bounded<T>> {
  const controller = new AbortController();
  // Every request in flight listens to the signal.
  setMaxListeners(0, controller.signal);
  const gaveUp = Promise.withResolvers<Bounded<T>>();
  const timers = [
    setTimeout(() => controller.abort(new DeadlineError()), abortAfterMs).unref(),
    setTimeout(() => gaveUp.resolve({ status: 'overran', stopped: false }), giveUpAfterMs).unref(),
  ];
  const finished = work(controller.signal)
    .then(
      (value): Bounded<T> => ({ status: 'returned', value }),
      (error): Bounded<T> => ({ status: 'threw', error }),
    )
    // Work that swallowed the abort has still not run in full.
    .then(
      (ending): Bounded<T> => (controller.signal.aborted ? { status: 'overran', stopped: true } : ending),
    );
  try {
    return await Promise.race([finished, gaveUp.promise]);
  } finally {
    for (const timer of timers) clearTimeout(timer);
    controller.abort(new Error('the run has ended; await every call before returning'));
  }
}
