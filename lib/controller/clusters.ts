import type { ClusterInfo } from '../formats/placement.ts';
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
