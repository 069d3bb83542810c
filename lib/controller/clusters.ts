import type { ClusterInfo, Placement } from '../formats/placement.ts';
import type { Client } from '../kube/client.ts';
import type { LabelSelector } from '../kube/selectors.ts';

/** The deployment's clusters, declared and joined. */
export interface Clusters {
  /** The id of the first declared cluster. */
  readonly hub: string;
  /** Those whose labels match, in order of id. The answer is current, and includes clusters that are down. */
  list(selector?: LabelSelector): Promise<ClusterInfo[]>;
  /** A cluster's API, as this controller's own identity. It throws while the controller is paused there. */
  client(id: string): Promise<Client>;
}

declare module './controller.ts' {
  interface Watch {
    /** Watch also in the clusters where the controller does not run. Give the targets their `cluster`. @default false */
    everywhere?: boolean;
  }
  interface ControllerOptions<K, ChildName> {
    /** Where it runs. Other clusters get its identity and `rules`, but not its CRDs or routes. @default every cluster */
    clusters?: Placement;
    /** Run every key again when a cluster joins, changes its labels or leaves. @default false */
    followsClusters?: boolean;
  }
}
