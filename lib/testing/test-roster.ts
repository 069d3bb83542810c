import type { ClusterInfo } from '../formats/placement.ts';
import { ConnectionError } from '../kube/errors.ts';
import type { Roster } from '../runtime/clusters/roster.ts';

/** The clusters of a test, whose labels it can change and which it can cut off. The first is the hub. */
export class TestRoster implements Roster {
  readonly hub: string;
  readonly #members: Map<string, ClusterInfo & { isReachable: boolean }>;

  constructor(ids: readonly [string, ...string[]]) {
    [this.hub] = ids;
    this.#members = new Map(ids.map((id) => [id, { id, labels: {}, isReachable: true }]));
    if (this.#members.size < ids.length)
      throw new Error(`each cluster needs its own id, unlike ${ids.join(', ')}`);
  }

  async find(cluster: string): Promise<ClusterInfo | undefined> {
    return this.#members.get(cluster);
  }

  async list(): Promise<ClusterInfo[]> {
    return [...this.#members.values()].map(({ id, labels }) => ({ id, labels }));
  }

  async isPaused(): Promise<boolean> {
    return false;
  }

  member(id: string): ClusterInfo & { isReachable: boolean } {
    const found = this.#members.get(id);
    if (!found) throw new Error(`this test has no cluster "${id}"; name it in "others"`);
    return found;
  }

  /** Fails as a connection to it would. */
  requireReachable(id: string): void {
    if (!this.member(id).isReachable) throw new ConnectionError(`cannot reach the API server of ${id}`);
  }
}
