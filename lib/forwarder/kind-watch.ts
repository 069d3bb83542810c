import type { ForwardedController } from '../formats/forwarder-config.ts';
import { keyId } from '../formats/message.ts';
import type { Route } from '../formats/routes.ts';
import { messageOf } from '../kube/errors.ts';
import type { WatchListener } from '../kube/list-watch.ts';
import { groupKind, type Kind, type KubeObject, type ObjectMeta } from '../kube/objects.ts';
import { type Change, changesBetween, FINGERPRINT_LENGTH, fingerprintOf, passes } from './fingerprint.ts';
import { log } from './log.ts';
import { ownersOf } from './owners.ts';

export interface Subscription {
  controller: ForwardedController;
  route: Route;
}

export interface KindWatchOptions {
  cluster: string;
  kind: Kind<KubeObject, unknown>;
  send(controller: string, keyId: string, isOwner?: boolean): void;
  onListed(watch: KindWatch): void;
}

export type WatchState = 'starting' | 'watching' | 'no-crd' | 'failing';

/** Routes the changes of one kind, under one selector, to every controller that wants them. */
export class KindWatch implements WatchListener<KubeObject> {
  readonly subscriptions: Subscription[];
  state: WatchState = 'starting';
  events = 0;
  lists = 0;
  failures = 0;
  readonly #options: KindWatchOptions;
  /**
   * All that is kept of an object: its fingerprint, then a line for each subscription with its owners' ids,
   * since a deleted object cannot be asked for them.
   */
  readonly #records = new Map<string, string>();
  #unseen: Set<string> | undefined;

  constructor(options: KindWatchOptions, subscriptions: Subscription[]) {
    this.#options = options;
    this.subscriptions = subscriptions;
  }

  get size(): number {
    return this.#records.size;
  }

  seen({ metadata }: KubeObject): void {
    const name = `${metadata.namespace ?? ''}/${metadata.name}`;
    const before = this.#records.get(name);
    const after = this.#recordOf(metadata);
    this.#unseen?.delete(name);
    if (after === before) return;
    this.#records.set(name, after);
    const changes = changesBetween(before, after);
    // The same metadata with another record: a subscription has been added since.
    this.#route(name, changes.length > 0 ? changes : ['identity'], [before, after]);
  }

  deleted({ metadata }: KubeObject): void {
    this.#forget(`${metadata.namespace ?? ''}/${metadata.name}`, this.#recordOf(metadata));
  }

  listStarted(): void {
    this.#unseen = new Set(this.#records.keys());
  }

  listEnded(served: boolean): void {
    for (const name of this.#unseen ?? []) this.#forget(name);
    this.#unseen = undefined;
    this.lists++;
    this.#enter(served ? 'watching' : 'no-crd');
    if (served) this.#options.onListed(this);
  }

  alive(): void {
    this.#enter('watching');
  }

  failed(error: unknown): void {
    this.failures++;
    this.#enter('failing', messageOf(error));
  }

  /** The names held now, for a resync that takes its time. */
  names(): string[] {
    return [...this.#records.keys()];
  }

  /** Sends an object's keys again, whatever the predicates say. */
  resend(name: string, wanted: (subscription: Subscription) => boolean = () => true): void {
    const record = this.#records.get(name);
    if (record === undefined) return;
    this.subscriptions.forEach((subscription, index) => {
      if (wanted(subscription)) this.#send(subscription, index, name, [record]);
    });
  }

  #forget(name: string, last?: string): void {
    const before = this.#records.get(name);
    this.#records.delete(name);
    this.#route(name, ['identity'], [before, last]);
  }

  #recordOf(metadata: ObjectMeta): string {
    const { cluster } = this.#options;
    const lines = this.subscriptions.map(({ controller, route }) => {
      if (route.type !== 'owns') return '';
      const kinds = controller.routes.filter(({ type }) => type === 'for').map(({ kind }) => kind);
      return ownersOf(metadata, route.by, kinds)
        .map((owner) => keyId({ cluster, ...owner }))
        .join('\t');
    });
    // Joined, not concatenated: V8 keeps the pieces of a concatenation alive.
    return [fingerprintOf(metadata), ...lines].join('\n');
  }

  #route(name: string, changes: Change[], records: (string | undefined)[]): void {
    this.events++;
    this.subscriptions.forEach((subscription, index) => {
      const { controller, route } = subscription;
      const passed = passes(route.when, changes);
      if (route.when.includes('debug')) {
        const verdict = passed ? 'passed' : 'dropped';
        log('INFO', 'event', {
          controller: controller.name,
          route: route.type,
          kind: route.kind.kind,
          name,
          changes,
          verdict,
        });
      }
      if (passed) this.#send(subscription, index, name, records);
    });
  }

  #send(
    { controller, route }: Subscription,
    index: number,
    name: string,
    records: (string | undefined)[],
  ): void {
    const { cluster, kind, send } = this.#options;
    if (route.type !== 'owns') {
      const [namespace = '', objectName = ''] = name.split('/');
      const watched = route.type === 'watches' || undefined;
      send(controller.name, keyId({ cluster, kind: groupKind(kind), namespace, name: objectName, watched }));
      return;
    }
    // Old owners too: one that has just lost the object needs to know.
    for (const record of records) {
      const line = record?.slice(FINGERPRINT_LENGTH + 1).split('\n')[index];
      for (const id of line ? line.split('\t') : []) send(controller.name, id, true);
    }
  }

  #enter(state: WatchState, error?: string): void {
    if (state === this.state) return;
    this.state = state;
    log(error ? 'WARN' : 'INFO', 'watch changed state', {
      kind: groupKind(this.#options.kind),
      state,
      error,
    });
  }
}
