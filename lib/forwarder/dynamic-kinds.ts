import type { ForwardedController } from '../formats/forwarder-config.ts';
import {
  parseWatchListEntry,
  SYSTEM_NAMESPACE,
  WATCH_LIST_LABEL,
  watchListName,
} from '../formats/watch-list.ts';
import { ConfigMap } from '../kube/builtin-kinds.ts';
import type { Connection } from '../kube/connection.ts';
import { messageOf } from '../kube/errors.ts';
import { listAndWatch } from '../kube/list-watch.ts';
import type { ObjectOf } from '../kube/objects.ts';
import type { Subscription } from './kind-watch.ts';
import { log } from './log.ts';

/** Reports the routes of each kind that a controller adds to its watch list, once. */
export function followWatchLists(
  connection: Connection,
  controllers: readonly ForwardedController[],
  signal: AbortSignal,
  subscribe: (added: Subscription[]) => void,
): { readonly hasListed: boolean } {
  const byListName = new Map(
    controllers
      .filter(({ dynamic }) => dynamic.length > 0)
      .map((controller) => [watchListName(controller.name), controller]),
  );
  const progress = { hasListed: byListName.size === 0 };
  if (progress.hasListed) return progress;
  const known = new Set<string>();

  const seen = ({ metadata, data = {} }: ObjectOf<typeof ConfigMap>): void => {
    const controller = byListName.get(metadata.name);
    if (!controller) return;
    for (const [key, entry] of Object.entries(data)) {
      if (known.has(`${controller.name} ${entry}`)) continue;
      known.add(`${controller.name} ${entry}`);
      try {
        const kind = parseWatchListEntry(entry);
        subscribe(
          controller.dynamic.map((route) => ({ controller, route: { type: 'owns', kind, ...route } })),
        );
      } catch (error) {
        log('WARN', 'ignoring an entry of a watch list', {
          list: metadata.name,
          key,
          error: messageOf(error),
        });
      }
    }
  };

  void listAndWatch(
    connection,
    ConfigMap,
    { signal, namespace: SYSTEM_NAMESPACE, labelSelector: WATCH_LIST_LABEL },
    {
      seen,
      listEnded() {
        progress.hasListed = true;
      },
      failed: (error) => log('WARN', 'cannot read the watch lists', { error: messageOf(error) }),
    },
  );
  return progress;
}
