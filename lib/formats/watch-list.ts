import type { StoredKind } from './routes.ts';

// A watch list is a ConfigMap in which a controller tells the forwarder of the kinds that it has met.
// Each kind is one key, so sandboxes that register at the same time never conflict.

export const SYSTEM_NAMESPACE = 'outboard-system';
export const WATCH_LIST_LABEL = 'outboard.dev/watch-list';

export function watchListName(controller: string): string {
  return `outboard-watches-${controller}`;
}

export function encodeWatchListEntry({ apiVersion, kind, plural, namespaced }: StoredKind): string {
  return JSON.stringify({ v: 1, apiVersion, kind, plural, namespaced });
}

export function parseWatchListEntry(text: string): StoredKind {
  const { v, apiVersion, kind, plural, namespaced }: Record<string, unknown> = JSON.parse(text) ?? {};
  if (v === 1 && typeof apiVersion === 'string' && typeof kind === 'string' && typeof plural === 'string') {
    return { apiVersion, kind, plural, namespaced: namespaced === true };
  }
  throw new Error('expected {"v":1} with apiVersion, kind, plural and namespaced');
}
