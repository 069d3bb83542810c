import { setTimeout as sleep } from 'node:timers/promises';
import { Discovery } from './discovery.ts';
import { hasStatus } from './errors.ts';
import type { Kind, KubeObject } from './objects.ts';
import type { Connection } from './transport/connection.ts';
import { METADATA_LIST, METADATA_ONLY, resourcePath } from './transport/paths.ts';
import { watchEvents } from './transport/watch-stream.ts';

export interface WatchOptions {
  signal: AbortSignal;
  namespace?: string;
  labelSelector?: string;
  metadataOnly?: boolean;
  /** The server ends each watch after this, up to twice this, which shows that it still carries bytes. @default 30 */
  timeoutSeconds?: number;
}

export interface WatchListener<T> {
  /** An object exists, in a list or after a change. */
  seen(object: T): void;
  deleted?(object: T): void;
  listStarted?(): void;
  /** Whatever was not seen since `listStarted` is gone. `served` is false while the kind has no CRD. */
  listEnded?(served: boolean): void;
  /** The watch is open, or has just delivered something. After a failure, opening is not enough. */
  alive?(): void;
  /** The server has said that every change until now has been delivered. */
  bookmarked?(): void;
  /** It will be tried again. */
  failed?(error: unknown): void;
}

const PAGE_SIZE = 500;
const PAGE_TIMEOUT_MS = 70_000;
/** After a failure, a short watch soon shows whether bytes come again. */
const TRIAL_SECONDS = 2;
const SHORTEST_WATCH_MS = 500;
const MAX_RETRY_MS = 5_000;

/** Lists, then follows changes until the signal fires, through any failure of the server or the network. */
export async function listAndWatch<T extends KubeObject>(
  connection: Connection,
  kind: Kind<T, unknown>,
  options: WatchOptions,
  listener: WatchListener<T>,
): Promise<void> {
  const { signal, namespace, labelSelector, metadataOnly, timeoutSeconds = 30 } = options;
  let version: string | undefined;
  let retryMs = 100;
  let isOnTrial = false;
  const alive = (): void => {
    isOnTrial = false;
    listener.alive?.();
  };

  // Always in pages: a streaming list fails inside the stream on older etcd.
  const list = async (): Promise<void> => {
    listener.listStarted?.();
    for (let token: string | undefined; ; ) {
      const body = await connection.send({
        method: 'GET',
        path: resourcePath(kind, { namespace }, { labelSelector, limit: PAGE_SIZE, continue: token }),
        accept: metadataOnly ? METADATA_LIST : undefined,
        signal: AbortSignal.any([signal, AbortSignal.timeout(PAGE_TIMEOUT_MS)]),
      });
      const page: { items: T[] | null; metadata: { continue?: string; resourceVersion: string } } =
        JSON.parse(body);
      for (const object of page.items ?? []) listener.seen(object);
      token = page.metadata.continue;
      if (!token) {
        version = page.metadata.resourceVersion;
        return listener.listEnded?.(true);
      }
    }
  };

  const follow = async (): Promise<void> => {
    const began = Date.now();
    const seconds = isOnTrial ? TRIAL_SECONDS : Math.ceil(timeoutSeconds * (1 + Math.random()));
    const query = { labelSelector, watch: true, allowWatchBookmarks: true, resourceVersion: version };
    // A watch can die without closing, so we keep a longer timer than the server's.
    const silence = new AbortController();
    const timer = setTimeout(() => silence.abort(new Error('the watch went silent')), seconds * 1100 + 2000);
    try {
      const stream = await connection.stream({
        method: 'GET',
        path: resourcePath(kind, { namespace }, { ...query, timeoutSeconds: seconds }),
        accept: metadataOnly ? METADATA_ONLY : undefined,
        signal: AbortSignal.any([signal, silence.signal]),
      });
      if (!isOnTrial) alive();
      let isEmpty = true;
      for await (const { type, object } of watchEvents<T>(stream)) {
        if (type === 'DELETED') listener.deleted?.(object);
        else if (type === 'BOOKMARK') listener.bookmarked?.();
        else listener.seen(object);
        version = object.metadata.resourceVersion;
        isEmpty = false;
        alive();
      }
      if (isEmpty && Date.now() - began < SHORTEST_WATCH_MS) throw new Error('the watch ended at once');
      alive();
    } catch (error) {
      throw silence.signal.reason ?? error;
    } finally {
      clearTimeout(timer);
    }
  };

  // A proxy's 404 is a failure to watch, and no sign that every object is gone.
  const isUnserved = (): Promise<boolean> =>
    new Discovery(connection, undefined, AbortSignal.any([signal, AbortSignal.timeout(PAGE_TIMEOUT_MS)]))
      .serves(kind)
      .then(
        (isServed) => !isServed,
        () => false,
      );

  while (!signal.aborted) {
    const began = Date.now();
    try {
      if (version === undefined) await list();
      await follow();
    } catch (error) {
      if (signal.aborted) return;
      // 504 is the answer to a version from the future, as after a restore of etcd.
      if (hasStatus(error, 404, 410, 504)) version = undefined;
      if (hasStatus(error, 404) && (await isUnserved())) {
        listener.listStarted?.();
        listener.listEnded?.(false);
      } else if (!hasStatus(error, 410)) {
        isOnTrial = true;
        listener.failed?.(error);
      }
    }
    retryMs = Date.now() - began > MAX_RETRY_MS ? 100 : Math.min(retryMs * 2, MAX_RETRY_MS);
    await sleep(retryMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => undefined);
  }
}
