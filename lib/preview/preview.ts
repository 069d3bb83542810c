import type { AnyKind, Controller } from '../controller/controller.ts';
import type { Key } from '../formats/message.ts';
import type { ClusterInfo } from '../formats/placement.ts';
import type { Cache } from '../kube/cache.ts';
import { Client } from '../kube/client.ts';
import { Connection } from '../kube/connection.ts';
import { parseKubeconfig } from '../kube/kubeconfig.ts';
import { groupKind } from '../kube/objects.ts';
import type { LabelSelector } from '../kube/selectors.ts';
import { TwoLevelCache } from '../runtime/cache.ts';
import { runInProcess } from '../runtime/memory/run-in-process.ts';
import { logThrough } from '../runtime/running/log.ts';
import { changeOf, type ObjectChange } from './changes.ts';
import { DryRunConnection } from './dry-run/dry-run-connection.ts';
import { OverlayConnection } from './dry-run/overlay-connection.ts';
import { refusalOf } from './refusal.ts';
import { savedObjects } from './saved-objects.ts';
import { SecretMask } from './secrets.ts';

export interface PreviewOptions {
  controller: Controller;
  /** The id of the cluster whose objects are previewed. */
  cluster: string;
  /** Connects to that cluster, or to another that the controller asks for. */
  connect(cluster: string): Promise<Connection>;
  /** Called only if the controller asks for the deployment's clusters. */
  listClusters(): Promise<ClusterInfo[]>;
}

/** What one run of one key would do. It holds no Secret's value. */
export interface PreviewedRun extends Omit<Key, 'cluster'> {
  controller: string;
  outcome: 'success' | 'requeue' | 'error' | 'terminal';
  error?: string;
  /** Set if the run asks for another, which a preview does not make. */
  requeueAfterSeconds?: number;
  changes: ObjectChange[];
}

export interface Previewed {
  run: PreviewedRun;
  /** The objects that it read, for `startTestCluster`. */
  objectsRead(): ReturnType<typeof savedObjects>;
}

const CACHE_BYTES = 64 * 2 ** 20;

/** Runs a controller over live objects, with every write a dry run. It takes no lease and sends no message. */
export class Preview {
  readonly #options: PreviewOptions;
  readonly #servers = new Map<string, Promise<DryRunConnection>>();
  readonly #remotes = new Map<string, DryRunConnection>();
  readonly #cache = new TwoLevelCache({ memoryBytes: CACHE_BYTES });

  constructor(options: PreviewOptions) {
    const { controller } = options;
    const refusal = refusalOf(controller);
    if (refusal) throw new Error(`cannot preview ${controller.name}: ${refusal}`);
    this.#options = options;
  }

  /** The keys of the objects that the controller reconciles. */
  async keys(filter: { selector?: LabelSelector; name?: string } = {}): Promise<Key[]> {
    const { controller, cluster } = this.#options;
    const own = controller.options.selector;
    const matchExpressions = [own, filter.selector].flatMap((each) => each?.matchExpressions ?? []);
    const selector = {
      matchLabels: { ...own?.matchLabels, ...filter.selector?.matchLabels },
      matchExpressions,
    };
    const fieldSelector = filter.name && `metadata.name=${filter.name.replace(/[\\,=]/g, '\\$&')}`;
    const client = await this.client();
    const keysOf = async (kind: AnyKind): Promise<Key[]> =>
      (await client.listMetadata(kind, { selector, fieldSelector })).map(
        ({ metadata: { namespace = '', name } }) => ({
          cluster,
          kind: groupKind(kind),
          namespace,
          name,
        }),
      );
    return (await Promise.all(controller.kinds.map(keysOf))).flat();
  }

  /** For the previewed cluster. It cannot write. */
  async client(): Promise<Client> {
    return new Client(await this.#server(this.#options.cluster));
  }

  async run(key: Key): Promise<Previewed> {
    const { controller } = this.#options;
    const home = new OverlayConnection(await this.#server(key.cluster));
    // By server, so that two ways to reach one cluster see the same writes.
    const views = new Map([[home.id, { view: home, cluster: undefined as string | undefined }]]);
    const viewOf = (server: DryRunConnection, cluster: string): OverlayConnection => {
      const entry = views.get(server.id) ?? { view: new OverlayConnection(server), cluster };
      views.set(server.id, entry);
      return entry.view;
    };
    const definesKinds = (): boolean =>
      views.values().some(({ view }) => view.overlay.definitions.length > 0);

    const result = await runInProcess(
      // Run 1 would say that no run has seen the object yet.
      { key, number: 0, failures: 0, trigger: { message: { type: 'event', ...key }, sentAt: Date.now() } },
      {
        // Whoever previews has chosen the cluster.
        controller: { ...controller, options: { ...controller.options, clusters: undefined } },
        dryRun: true,
        log: logThrough(() => undefined),
        cache: readOnlyWhile(definesKinds, this.#cache),
        sendEvents: async () => undefined,
        roster: {
          hub: key.cluster,
          find: async (id) => ({ id, labels: {} }),
          list: this.#options.listClusters,
          isPaused: async () => false,
        },
        home: async (cluster) => viewOf(await this.#server(cluster), cluster),
        remote: (kubeconfig, source) => viewOf(this.#remote(kubeconfig, source), source),
      },
    );

    const met = [...views.values()].flatMap(({ view }) => [
      ...view.reads.values().map(({ object }) => object),
      ...view.overlay.written.values().flatMap(({ stored, current }) => [stored, current]),
      ...view.sent,
    ]);
    const mask = new SecretMask(met);
    const changes = [...views.values()].flatMap(({ view, cluster }) =>
      [...view.overlay.written.values()].flatMap((written) => {
        const change = changeOf(written, mask);
        return change ? [{ ...change, cluster }] : [];
      }),
    );
    const run: PreviewedRun = {
      controller: controller.name,
      kind: key.kind,
      namespace: key.namespace,
      name: key.name,
      outcome: result.outcome,
      error: 'error' in result ? mask.text(result.error) : undefined,
      requeueAfterSeconds: result.outcome === 'requeue' ? result.afterSeconds : undefined,
      changes,
    };
    return { run, objectsRead: () => savedObjects(controller, home, met) };
  }

  #server(cluster: string): Promise<DryRunConnection> {
    const server =
      this.#servers.get(cluster) ?? this.#options.connect(cluster).then((real) => new DryRunConnection(real));
    this.#servers.set(cluster, server);
    return server;
  }

  #remote(kubeconfig: string, source: string): DryRunConnection {
    const server =
      this.#remotes.get(kubeconfig) ??
      new DryRunConnection(new Connection(parseKubeconfig(kubeconfig, source)));
    this.#remotes.set(kubeconfig, server);
    return server;
  }
}

/** Keys share the cache, and must not learn from it of a kind that exists only in another key's run. */
function readOnlyWhile(isReadOnly: () => boolean, cache: Cache): Cache {
  return {
    get: (key, options) => cache.get(key, options),
    set: async (key, value, ttlSeconds) => (isReadOnly() ? undefined : cache.set(key, value, ttlSeconds)),
    delete: (key) => cache.delete(key),
  };
}
