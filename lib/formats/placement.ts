/** A cluster as controllers see it. */
export interface ClusterInfo {
  id: string;
  labels: Record<string, string>;
}

/** Where a controller runs: on the hub, which is the first declared cluster; in these ids; or where labels match. */
export type Placement = 'hub' | readonly string[] | { matchLabels: Record<string, string> };

/** With no placement, a controller runs in every cluster. */
export function runsIn(
  placement: Placement | undefined,
  { id, labels = {} }: Partial<ClusterInfo> & { id: string },
  hub: string | undefined,
): boolean {
  if (placement === undefined) return true;
  if (placement === 'hub') return id === hub;
  if (!('matchLabels' in placement)) return placement.includes(id);
  return Object.entries(placement.matchLabels).every(([key, value]) => labels[key] === value);
}
