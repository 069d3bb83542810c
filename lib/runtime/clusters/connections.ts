import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ClusterAccess, Connection } from '../../kube/connection.ts';
import { parseKubeconfig } from '../../kube/kubeconfig.ts';
import { Breaker, GuardedConnection } from './guarded-connection.ts';

/** Lambda allows 1,024 file descriptors. */
const MAX_CONNECTIONS = 24;
const MAX_BREAKERS = 1_000;
/** A rotated secret takes effect within this, or at the first 401. */
const CREDENTIAL_TTL_MS = 15 * 60_000;

export interface ClusterDirectory {
  has(cluster: string): boolean;
  home(cluster: string): Promise<Connection>;
  /** A changed kubeconfig is a new entry, so a rotation takes effect at once. */
  remote(kubeconfig: string, source: string): Connection;
}

/** Where the address and credential of each of the deployment's clusters come from. */
export interface ClusterCredentials {
  has(cluster: string): boolean;
  /** `wasStale` says that what it last gave has stopped working. */
  accessTo(cluster: string, wasStale: boolean): Promise<ClusterAccess>;
}

/** The memory level of the connection cache. Tokens and keys go no further than this. */
export class Connections implements ClusterDirectory {
  readonly #credentials: ClusterCredentials;
  readonly #opening = new Map<string, Promise<Connection>>();
  readonly #breakers = new LRUCache<string, Breaker>({ max: MAX_BREAKERS });
  readonly #open = new LRUCache<string, Connection>({
    max: MAX_CONNECTIONS,
    ttl: CREDENTIAL_TTL_MS,
    dispose: (connection) => connection.close(),
  });

  constructor(credentials: ClusterCredentials) {
    this.#credentials = credentials;
  }

  has(cluster: string): boolean {
    return this.#credentials.has(cluster);
  }

  async home(cluster: string): Promise<Connection> {
    const known = this.#open.get(cluster);
    if (known && !known.stale) return known;
    let opening = this.#opening.get(cluster);
    if (!opening) {
      opening = this.#credentials
        .accessTo(cluster, known !== undefined)
        .then((access) => this.#keep(cluster, access))
        .finally(() => this.#opening.delete(cluster));
      this.#opening.set(cluster, opening);
    }
    return opening;
  }

  remote(kubeconfig: string, source: string): Connection {
    const id = `remote/${createHash('sha256').update(kubeconfig).digest('hex')}`;
    const known = this.#open.get(id);
    return known && !known.stale ? known : this.#keep(id, parseKubeconfig(kubeconfig, source));
  }

  #keep(id: string, access: ClusterAccess): Connection {
    // It outlives the connection, which is replaced after each failure to connect.
    const breaker = this.#breakers.get(access.server) ?? new Breaker();
    this.#breakers.set(access.server, breaker);
    const connection = new GuardedConnection(access, breaker);
    this.#open.set(id, connection);
    return connection;
  }
}
