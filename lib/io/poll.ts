import { setTimeout as sleep } from 'node:timers/promises';

export interface PollOptions {
  everyMs: number;
  forMs: number;
}

export type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Returns the first truthy answer of `probe`, or undefined when the time is up. A throw ends it. */
export async function poll<T>(
  probe: () => T | Promise<T>,
  { everyMs, forMs }: PollOptions,
): Promise<Truthy<T> | undefined> {
  const limit = Date.now() + forMs;
  for (;;) {
    const answer = await probe();
    if (answer) return answer as Truthy<T>;
    if (Date.now() >= limit) return undefined;
    await sleep(everyMs);
  }
}

/** As `poll`, but running out of time is an error that says `what` did not come about. */
export async function pollUntil<T>(
  what: string,
  probe: () => T | Promise<T>,
  options: PollOptions,
): Promise<Truthy<T>> {
  const answer = await poll(probe, options);
  if (answer === undefined) throw new Error(`timed out waiting until ${what}`);
  return answer;
}
