import type { DescribedCluster, Description } from '../../formats/description.ts';
import { UsageError } from './command.ts';

const MAX_LISTED = 20;

export const CLUSTER_FLAG = {
  cluster: { type: 'string', value: 'ID', help: 'the cluster (default: the only one, or local)' },
} as const;

export function chooseCluster({ clusters }: Description, wanted: string | undefined): DescribedCluster {
  const fallback = clusters.length === 1 ? clusters[0]?.id : 'local';
  const found = clusters.find(({ id }) => id === (wanted ?? fallback));
  if (found) return found;
  const ids =
    clusters.length > MAX_LISTED
      ? `${clusters.length}, which "outboard clusters" lists`
      : clusters.map(({ id }) => id).join(', ');
  const problem = wanted === undefined ? 'pass --cluster' : `there is no cluster "${wanted}"`;
  throw new UsageError(`${problem}; this deployment has: ${ids}`);
}
