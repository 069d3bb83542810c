import { linesOf } from '../../io/streams.ts';
import { KubeError } from '../errors.ts';
import { isRecord } from '../json.ts';
import type { KubeObject } from '../objects.ts';

export interface WatchEvent<T extends KubeObject = KubeObject> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/** Well over the largest object that etcd stores. */
export const MAX_EVENT_BYTES = 8 * 1024 * 1024;

const EVENT_TYPES = new Set<unknown>(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']);

/** Splits a watch response into events. An `ERROR` event is thrown; a line that was cut off is dropped. */
export async function* watchEvents<T extends KubeObject>(
  stream: AsyncIterable<Buffer>,
): AsyncGenerator<WatchEvent<T>> {
  for await (const line of linesOf(stream, MAX_EVENT_BYTES, 'a watch event')) {
    if (line.trim()) yield parseEvent<T>(line);
  }
}

function parseEvent<T extends KubeObject>(line: string): WatchEvent<T> {
  let event: unknown;
  try {
    event = JSON.parse(line);
  } catch {
    // The parser's own message quotes the line, and annotations can hold secrets.
    throw new Error('a watch event is not JSON');
  }
  if (isRecord(event) && isRecord(event.object)) {
    const { code, message, reason, metadata } = event.object;
    if (event.type === 'ERROR') {
      const text = (value: unknown): string => (typeof value === 'string' ? value : '');
      throw new KubeError(typeof code === 'number' ? code : 500, text(message), text(reason));
    }
    if (EVENT_TYPES.has(event.type) && isRecord(metadata)) return event as unknown as WatchEvent<T>;
  }
  throw new Error('a watch event has no known type or no object');
}
