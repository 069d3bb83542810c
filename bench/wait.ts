import { pollUntil } from '../lib/io/poll.ts';

const LIMIT_MS = 600_000;

/** Polls until a condition has held twice in a row, so that work between two stages is not taken for none. */
export async function untilSteady(what: string, holds: () => Promise<boolean>): Promise<void> {
  let streak = 0;
  const isSteady = async (): Promise<boolean> => {
    streak = (await holds()) ? streak + 1 : 0;
    return streak === 2;
  };
  await pollUntil(what, isSteady, { everyMs: 100, forMs: LIMIT_MS });
}
