import { mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { linesOf } from '../../io/streams.ts';
import { messageOf } from '../../kube/errors.ts';
import { log } from '../log.ts';

export type EngineEvent = Record<string, unknown>;

const POLL_MS = 100;
const MAX_EVENT_BYTES = 256 * 2 ** 20;

/** Runs a command that writes an event log, and hands over each event, the last before it returns. */
export async function withEventLog<T>(
  onEvent: (event: EngineEvent) => void,
  command: (path: string) => Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'pulumi-events-'));
  const path = join(folder, 'events.jsonl');
  const file = await open(path, 'w+');
  let hasEnded = false;

  async function* tail(): AsyncGenerator<Uint8Array> {
    for (;;) {
      // Noted before the read, or the last events could slip in between the two.
      const isLastPass = hasEnded;
      const { buffer, bytesRead } = await file.read();
      if (bytesRead > 0) yield buffer.subarray(0, bytesRead);
      else if (isLastPass) return;
      else await sleep(POLL_MS);
    }
  }
  const follow = async (): Promise<void> => {
    for await (const line of linesOf(tail(), MAX_EVENT_BYTES, 'an event')) onEvent(JSON.parse(line));
  };
  // Events are only progress: losing them must not change the result.
  const following = follow().catch((error) =>
    log('warn', 'stopped reading engine events', {
      error: error instanceof SyntaxError ? 'not JSON' : messageOf(error),
    }),
  );

  try {
    return await command(path);
  } finally {
    hasEnded = true;
    await following;
    await file.close();
    await rm(folder, { recursive: true, force: true });
  }
}
