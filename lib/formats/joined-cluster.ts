import type { ClusterConfig } from './cluster-config.ts';

// The registry is a table of its own, with an item for each cluster that has joined:
// {pk: ID, v, cluster: JoinedCluster as JSON}. One that has left has `former` in place of `cluster`, and expires.

export const REGISTRY_VERSION = 1;

/** The controller that a joinable stack adds, to watch over joined clusters and upgrade them. */
export const KEEPER = 'fleet-keeper';
export const KEEPER_METRICS = { silent: 'SilentClusters', stalled: 'StalledUpgrades' } as const;
/** On an EKS cluster that updates itself, with the stack's name: the keeper may add access entries to it. */
export const SELF_UPDATE_TAG = 'outboard.dev/self-update';

/** What `outboard join` knew and was told. None of it is secret. */
export interface Joining {
  /** Of the namespace `kube-system`, which tells one cluster from another. */
  uid: string;
  /** New at each join, so that functions read the credentials again. */
  revision: string;
  /** Ends the names of the Secrets that hold the controllers' tokens. */
  tokenId: string;
  /** The API server as functions reach it. */
  server: string;
  /** Only for EKS; otherwise each kubeconfig has it. */
  ca?: string;
  /** An HTTP proxy on the way to `server`. */
  proxy?: string;
  selfUpdate?: boolean;
  image?: string;
  /** A role that the forwarder assumes by web identity. */
  forwarderRole?: string;
  /** The CRDs belong to another project. */
  noCrds?: boolean;
}

export type JoinedCluster = ClusterConfig & {
  labels: Record<string, string>;
  openShift?: boolean;
  joined: Joining;
};

/** With `*` for the id, it is also the pattern in the controllers' policies. */
export function joinedSecretPrefix(stackName: string, id: string): string {
  return `outboard-joined/${stackName}/${id}`;
}
