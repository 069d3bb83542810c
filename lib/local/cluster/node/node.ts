import type { Processes } from '../../processes.ts';
import type { LocalCluster } from '../cluster.ts';

/**
 * On a pod: `fail` makes it fail, and `hang` leaves it pending. `unroutable` gives a workspace pod
 * an IP where nothing answers, so that only a port-forward reaches it.
 */
export const STAND_IN_ANNOTATION = 'outboard.dev/stand-in';

export const NODE_NAME = 'stand-in';

export interface NodeOptions {
  cluster: LocalCluster;
  processes: Processes;
  directory: string;
  signal: AbortSignal;
}
