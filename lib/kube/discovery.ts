import { poll } from '../io/poll.ts';
import { CustomResourceDefinition } from './builtin-kinds.ts';
import type { Cache } from './cache.ts';
import { hasStatus, isNotFound, UnknownKindError } from './errors.ts';
import { groupOf, type Kind, type TypeMeta, type Unstructured } from './objects.ts';
import type { Connection } from './transport/connection.ts';
import { groupVersionPath, METADATA_ONLY, resourcePath } from './transport/paths.ts';

const TTL_SECONDS = 24 * 3600;
/** The list of groups runs a moment ahead of a new CRD, and behind a deleted one. */
const AGREEMENT = { everyMs: 100, forMs: 3_000 };

interface Served {
  kind: string;
  plural: string;
  namespaced: boolean;
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[];
}

type Resource = Pick<Kind, 'apiVersion' | 'plural'>;

/** Finds where a kind is served. It asks one group version at a time, so a broken aggregated API harms no other. */
export class Discovery {
  readonly #connection: Connection;
  readonly #cache: Cache | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #known = new Map<string, Promise<Served[] | undefined>>();
  readonly #refreshing = new Map<string, Promise<Served[]>>();

  constructor(connection: Connection, cache?: Cache, signal?: AbortSignal) {
    this.#connection = connection;
    this.#cache = cache;
    this.#signal = signal;
  }

  async resolve(type: TypeMeta): Promise<Kind<Unstructured>> {
    const { apiVersion } = type;
    const isWanted = ({ kind }: Served): boolean => kind === type.kind;
    const served =
      (await this.#recall(apiVersion))?.find(isWanted) ?? (await this.#refresh(apiVersion)).find(isWanted);
    if (!served) throw new UnknownKindError(type);
    return { apiVersion, ...served };
  }

  /** Whether the server lists this resource now. */
  async serves({ apiVersion, plural }: Resource): Promise<boolean> {
    return (await this.#refresh(apiVersion)).some((served) => served.plural === plural);
  }

  /** Whether the resource has no CRD and no version of its group serves it. False if CRDs may not be read. */
  async isRemoved({ apiVersion, plural }: Resource): Promise<boolean> {
    const group = groupOf({ apiVersion });
    // The group of a CRD has a dot.
    if (!group.includes('.')) return false;
    const crd = { name: `${plural}.${group}` };
    try {
      await this.#get(resourcePath(CustomResourceDefinition, crd), METADATA_ONLY);
      return false;
    } catch (error) {
      if (hasStatus(error, 403)) return false;
      if (!isNotFound(error, crd)) throw error;
    }
    // Built-in and aggregated kinds have no CRD either.
    for (const version of await this.#versionsOf(group))
      if (await this.serves({ apiVersion: version, plural })) return false;
    return true;
  }

  /** Drops what is known of a group version, if anything came from here. */
  async forget(apiVersion: string): Promise<void> {
    if (this.#known.delete(apiVersion)) await this.#cache?.delete(this.#cacheKey(apiVersion));
  }

  #recall(apiVersion: string): Promise<Served[] | undefined> | undefined {
    if (!this.#known.has(apiVersion) && this.#cache) {
      this.#known.set(apiVersion, this.#cache.get(this.#cacheKey(apiVersion)));
    }
    return this.#known.get(apiVersion);
  }

  #refresh(apiVersion: string): Promise<Served[]> {
    let pending = this.#refreshing.get(apiVersion);
    if (!pending) {
      pending = this.#fetch(apiVersion).finally(() => this.#refreshing.delete(apiVersion));
      this.#refreshing.set(apiVersion, pending);
    }
    return pending;
  }

  async #fetch(apiVersion: string): Promise<Served[]> {
    const list = await poll(() => this.#resourcesOf(apiVersion), AGREEMENT);
    if (!list)
      throw new Error(`the cluster lists ${apiVersion}, but answers 404 for it; is its CRD established?`);
    if (!list.resources) return [];
    const served = list.resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({ kind, plural: name, namespaced }));
    this.#known.set(apiVersion, Promise.resolve(served));
    await this.#cache?.set(this.#cacheKey(apiVersion), served, TTL_SECONDS);
    return served;
  }

  /** Undefined for a 404 that the server's list of groups contradicts. */
  async #resourcesOf(apiVersion: string): Promise<ResourceList | undefined> {
    try {
      return await this.#get<ResourceList>(groupVersionPath(apiVersion));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      // A proxy can say 404 as well, but only the server can list its groups.
      const listed = ['v1', ...(await this.#versionsOf(groupOf({ apiVersion })))];
      return listed.includes(apiVersion) ? undefined : {};
    }
  }

  async #versionsOf(group: string): Promise<string[]> {
    const { groups } = await this.#get<GroupList>('/apis');
    return groups.find(({ name }) => name === group)?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }

  async #get<T>(path: string, accept?: string): Promise<T> {
    return JSON.parse(await this.#connection.send({ method: 'GET', path, accept, signal: this.#signal }));
  }

  #cacheKey(apiVersion: string): string {
    return `discovery/${this.#connection.id}/${apiVersion}`;
  }
}
