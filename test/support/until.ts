import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionError, hasStatus, UnknownKindError } from '../../lib/kube/errors.ts';

/** A probe throws this to go on waiting, and to have what it saw in the message of a timeout. */
export class NotYet extends Error {}

const MISSING_FIELD = /^Cannot (read properties of undefined|destructure property .* as it is undefined)/;

/** What waiting can mend: an object, field, kind or server that is not there yet, or an expectation that is not met yet. */
const isEarly = (error) =>
  error instanceof NotYet ||
  error instanceof ConnectionError ||
  error instanceof UnknownKindError ||
  hasStatus(error, 404) ||
  (error instanceof TypeError && MISSING_FIELD.test(error.message)) ||
  error?.name === 'AssertionError';

/** Polls until `probe` gives something truthy, and returns it. Any error that waiting cannot mend fails at once. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  limitMs = 90_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const limit = Date.now() + limitMs;
  for (let pause = 20; ; pause = Math.min(pause * 1.5, 250)) {
    let cause: unknown;
    try {
      const value = await probe();
      if (value) return value as NonNullable<Exclude<T, false>>;
    } catch (error) {
      if (!isEarly(error)) throw error;
      cause = error;
    }
    if (Date.now() > limit) throw new Error(`timed out waiting until ${what}`, { cause });
    await sleep(pause);
  }
}
