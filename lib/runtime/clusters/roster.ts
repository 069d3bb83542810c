import type { ClusterInfo } from '../../formats/placement.ts';

/** `revision` is new each time that the cluster joins. */
export type Member = ClusterInfo & { isJoined?: boolean; revision?: string };

/** Which clusters the deployment has, as one controller sees them. */
export interface Roster {
  /** The first declared cluster. */
  readonly hub: string;
  /** A member may be up to five minutes out of date, unless `fresh` is set. Any other answer is current. */
  find(cluster: string, fresh?: boolean): Promise<Member | 'left' | undefined>;
  list(): Promise<ClusterInfo[]>;
  isPaused(cluster: string): Promise<boolean>;
}

/** Clusters that never change and are never paused. */
export function fixedRoster(clusters: readonly { id: string; labels?: Record<string, string> }[]): Roster {
  const members = new Map(clusters.map(({ id, labels = {} }) => [id, { id, labels }]));
  return {
    hub: clusters[0]?.id ?? '',
    find: async (cluster) => members.get(cluster),
    list: async () => [...members.values()],
    isPaused: async () => false,
  };
}
