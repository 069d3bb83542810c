import type { Controller } from '../controller/controller.ts';
import { routingOf } from '../controller/declaration.ts';
import type { ForwardedController } from '../formats/forwarder-config.ts';
import { type Key, parseKeyId } from '../formats/message.ts';
import type { Route } from '../formats/routes.ts';
import { parseWatchListEntry, SYSTEM_NAMESPACE, watchListName } from '../formats/watch-list.ts';
import { KindWatch } from '../forwarder/kind-watch.ts';
import type { Wake } from '../forwarder/lanes.ts';
import { ConfigMap } from '../kube/builtin-kinds.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import type { KubeObject } from '../kube/objects.ts';
import { METADATA_LIST, resourcePath } from '../kube/paths.ts';

/**
 * The forwarder's routing and predicates, fed by lists on demand in place of watches. A list is
 * current, so when `poll` finds nothing, no event is still on its way.
 */
export class ChangeFeed {
  readonly #client: Client;
  readonly #cluster: string;
  readonly #controller: ForwardedController;
  readonly #watches = new Map<string, { route: Route; watch: KindWatch }>();
  readonly #changed = new Set<string>();

  constructor(client: Client, cluster: string, controller: Controller) {
    this.#client = client;
    this.#cluster = cluster;
    this.#controller = { name: controller.name, queueUrl: '', ...routingOf(controller) };
  }

  /** The keys that changes since the last call lead to. */
  async poll(): Promise<Key[]> {
    for (const route of await this.#routes()) this.#follow(route);
    await Promise.all(this.#watches.values().map(({ route, watch }) => this.#list(route, watch)));
    const keys = [...this.#changed].map(parseKeyId);
    this.#changed.clear();
    return keys;
  }

  async #routes(): Promise<Route[]> {
    const { name, routes, dynamic } = this.#controller;
    if (dynamic.length === 0) return routes;
    const { data = {} } = await this.#client.get(ConfigMap, {
      namespace: SYSTEM_NAMESPACE,
      name: watchListName(name),
    });
    const kinds = Object.values(data).map(parseWatchListEntry);
    return [
      ...routes,
      ...kinds.flatMap((kind) => dynamic.map((route): Route => ({ type: 'owns', kind, ...route }))),
    ];
  }

  #follow(route: Route): void {
    const id = JSON.stringify(route);
    if (this.#watches.has(id)) return;
    const send = (_controller: string, wake: Wake): void => void this.#changed.add(wake.id);
    const options = { cluster: this.#cluster, kind: route.kind, send, onListed: () => undefined };
    const watch = new KindWatch(options, [{ controller: this.#controller, route }]);
    watch.state = 'watching';
    this.#watches.set(id, { route, watch });
  }

  async #list({ kind, labelSelector }: Route, watch: KindWatch): Promise<void> {
    const path = resourcePath(kind, {}, { labelSelector });
    const body = await this.#client.connection
      .send({ method: 'GET', path, accept: METADATA_LIST })
      .catch((error) => {
        if (hasStatus(error, 404)) return '{}';
        throw error;
      });
    const { items }: { items?: KubeObject[] | null } = JSON.parse(body);
    watch.listStarted();
    for (const object of items ?? []) watch.seen(object);
    watch.listEnded(true);
  }
}
