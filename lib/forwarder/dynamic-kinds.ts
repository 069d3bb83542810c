import type { ForwardedController, ForwarderConfig } from '../formats/forwarder-config.ts';
import {
  parseWatchListEntry,
  SYSTEM_NAMESPACE,
  WATCH_LIST_LABEL,
  watchListName,
} from '../formats/watch-list.ts';
import { ConfigMap } from '../kube/builtin-kinds.ts';
import { messageOf } from '../kube/errors.ts';
import { listAndWatch } from '../kube/list-watch.ts';
import type { ObjectOf } from '../kube/objects.ts';
import type { Connection } from '../kube/transport/connection.ts';
import type { KindWatch, Subscription } from './kind-watch.ts';
import { log } from './log.ts';

export interface DynamicKindsOptions {
  config: ForwarderConfig;
  connection: Connection;
  /** The forwarder's own, by id. One that no entry needs is deleted from here. */
  watches: Map<string, KindWatch>;
  subscribe(added: Subscription[]): void;
  stopWatch(id: string): void;
  rerunOwners(watch: KindWatch): void;
  unusedSeconds?: number;
  watchTimeoutSeconds?: number;
}

interface Entry {
  controller: ForwardedController;
  /** In the watch list. */
  key: string;
  subscriptions: Subscription[];
  isListed: boolean;
  /** It was unregistered once and came back, so its controller may want it with no objects. */
  hasReturned: boolean;
  emptySince?: number;
}

const RETURNED_UNUSED_MS = 24 * 3600_000;

/** Follows the controllers' watch lists: it starts the watch of each kind that is added, and stops it after. */
export class DynamicKinds {
  hasListed: boolean;
  /** The watch lists themselves cannot be watched. */
  isFailing = false;
  readonly #options: DynamicKindsOptions;
  readonly #byListName: Map<string, ForwardedController>;
  readonly #entries = new Map<string, Entry>();

  constructor(options: DynamicKindsOptions) {
    this.#options = options;
    const dynamic = options.config.controllers.filter((controller) => controller.dynamic.length > 0);
    this.#byListName = new Map(dynamic.map((controller) => [watchListName(controller.name), controller]));
    this.hasListed = dynamic.length === 0;
  }

  follow(signal: AbortSignal): void {
    if (this.hasListed) return;
    const { connection, watchTimeoutSeconds: timeoutSeconds } = this.#options;
    void listAndWatch(
      connection,
      ConfigMap,
      { signal, timeoutSeconds, namespace: SYSTEM_NAMESPACE, labelSelector: WATCH_LIST_LABEL },
      {
        seen: (list) => this.#seen(list),
        listEnded: () => {
          this.hasListed = true;
          this.isFailing = false;
        },
        alive: () => {
          this.isFailing = false;
        },
        failed: (error) => {
          this.isFailing = true;
          log('WARN', 'cannot read the watch lists', { error: messageOf(error) });
        },
      },
    );
  }

  /** The keys of a controller's entries that have matched no object for a while. The controller removes them. */
  unusedBy(controller: string): string[] {
    const { unusedSeconds = 600 } = this.#options;
    const isEmpty = ({ size, state }: KindWatch): boolean =>
      size === 0 && (state === 'watching' || state === 'no-crd');
    const unused: string[] = [];
    for (const entry of this.#entries.values()) {
      if (!entry.isListed || entry.controller.name !== controller) continue;
      if (!this.#watchesOf(entry).every(([, watch]) => isEmpty(watch))) {
        entry.emptySince = undefined;
        continue;
      }
      entry.emptySince ??= Date.now();
      if (Date.now() - entry.emptySince >= (entry.hasReturned ? RETURNED_UNUSED_MS : unusedSeconds * 1000))
        unused.push(entry.key);
    }
    return unused;
  }

  #seen({ metadata, data = {} }: ObjectOf<typeof ConfigMap>): void {
    const controller = this.#byListName.get(metadata.name);
    if (!controller) return;
    const listed = new Set<Entry>();
    for (const [key, text] of Object.entries(data)) {
      const entry = this.#entries.get(`${controller.name} ${text}`) ?? this.#parse(controller, key, text);
      if (!entry) continue;
      listed.add(entry);
      if (entry.isListed) continue;
      entry.isListed = true;
      // A watch that another entry kept going still has these subscriptions.
      const kept = this.#watchesOf(entry).flatMap(([, watch]) => watch.subscriptions);
      this.#options.subscribe(entry.subscriptions.filter((each) => !kept.includes(each)));
    }
    for (const entry of this.#entries.values()) {
      if (entry.isListed && entry.controller === controller && !listed.has(entry)) this.#drop(entry);
    }
  }

  #parse(controller: ForwardedController, key: string, text: string): Entry | undefined {
    try {
      const kind = parseWatchListEntry(text);
      const subscriptions = controller.dynamic.map(
        (route): Subscription => ({ controller, route: { type: 'owns', kind, ...route } }),
      );
      const entry = { controller, key, subscriptions, isListed: false, hasReturned: false };
      this.#entries.set(`${controller.name} ${text}`, entry);
      return entry;
    } catch (error) {
      const list = watchListName(controller.name);
      log('WARN', 'ignoring an entry of a watch list', { list, key, error: messageOf(error) });
      return undefined;
    }
  }

  #drop(entry: Entry): void {
    const { watches, stopWatch, rerunOwners } = this.#options;
    Object.assign(entry, { isListed: false, hasReturned: true, emptySince: undefined });
    const dropped = [...this.#entries.values()].flatMap((each) => (each.isListed ? [] : each.subscriptions));
    for (const [id, watch] of this.#watchesOf(entry)) {
      // A run that saw the entry just before it went has not registered the kind. Its next one will.
      rerunOwners(watch);
      if (!watch.subscriptions.every((each) => dropped.includes(each))) continue;
      stopWatch(id);
      watches.delete(id);
    }
  }

  #watchesOf({ subscriptions }: Entry): [string, KindWatch][] {
    return [...this.#options.watches].filter(([, watch]) =>
      watch.subscriptions.some((each) => subscriptions.includes(each)),
    );
  }
}
