import type { ClusterInfo, RunContext } from 'outboard';
import pLimit from 'p-limit';
import type { ClusterStatus, ManifestSetObject } from './kind.ts';
import { deliver, inState, withdraw } from './member.ts';
import { type Rendered, render } from './render.ts';
import { fillWaves, type Holdup, holdupOf, type Progress } from './waves.ts';

export const RECHECK_SECONDS = 60;
/** A sandbox keeps its sockets to about this many clusters. */
const CONCURRENT_CLUSTERS = 20;
/** Of the clusters that are done, a run reads about this many. The others take their turn each minute. */
const RECHECKED_PER_RUN = 50;

export interface RolloutState {
  progress: Progress[];
  /** The first wave that has not passed, counted from 1. */
  heldAt?: Holdup & { wave: number };
}

/** Gives the template to each wave up to the first that has not passed. Later waves keep the stable release. */
export async function rollOut(
  set: ManifestSetObject,
  selected: readonly ClusterInfo[],
  context: RunContext,
): Promise<RolloutState> {
  const { stable, clusters = [] } = set.status ?? {};
  const known = new Map(clusters.map((status) => [status.id, status]));
  const turns = Math.ceil(selected.length / RECHECKED_PER_RUN);
  const turn = Math.floor(context.now() / 1000 / RECHECK_SECONDS) % turns;
  const due = new Set(selected.filter((_cluster, index) => index % turns === turn));
  const state: RolloutState = { progress: [] };

  const give = (
    cluster: ClusterInfo,
    last: ClusterStatus,
    rendered: Rendered,
  ): ClusterStatus | Promise<ClusterStatus> => {
    const isDone = last.state === 'Ready' && last.proven === rendered.hash && last.applied === rendered.hash;
    return isDone && !due.has(cluster) ? last : deliver(set, last, rendered, context);
  };
  const holdBack = (cluster: ClusterInfo, last: ClusterStatus): ClusterStatus | Promise<ClusterStatus> => {
    const rendered = stable && render(stable, cluster);
    // One that has anything else keeps it: going back would be a rollout too.
    const mayHaveStable = rendered?.hash && (last.applied ?? rendered.hash) === rendered.hash;
    return mayHaveStable ? give(cluster, last, rendered) : last;
  };

  for (const [index, wave] of fillWaves(set.spec.waves, selected).entries()) {
    const progress = await pLimit(CONCURRENT_CLUSTERS).map(
      wave.clusters,
      async (cluster): Promise<Progress> => {
        const last: ClusterStatus = {
          state: 'Pending',
          ...known.get(cluster.id),
          id: cluster.id,
          wave: index + 1,
        };
        const rendered = render(set.spec, cluster);
        const status = await (state.heldAt ? holdBack(cluster, last) : give(cluster, last, rendered));
        return { status, wanted: rendered.hash };
      },
    );
    state.progress.push(...progress);
    const holdup = holdupOf(progress, wave.maxUnreachable);
    state.heldAt ??= holdup && { ...holdup, wave: index + 1 };
  }
  return state;
}

/** Deals with clusters that the set no longer selects, and returns those that may still have its Manifest. */
export async function letGo(
  set: ManifestSetObject,
  former: readonly ClusterStatus[],
  context: RunContext,
): Promise<ClusterStatus[]> {
  const unplaced = former.map((status) => ({ ...status, wave: undefined }));
  if (!set.spec.prune) return unplaced.map((status) => inState(status, 'Unselected'));
  const left = await pLimit(CONCURRENT_CLUSTERS).map(unplaced, (status) => withdraw(set, status, context));
  return left.filter((status) => status !== undefined);
}
