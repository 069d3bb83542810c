import { type ClusterInfo, matchesSelector } from 'outboard';
import type { ClusterStatus, Wave } from './kind.ts';

export interface FilledWave {
  clusters: ClusterInfo[];
  maxUnreachable: number;
}

/** Each cluster goes to the first wave that has room for it, and the rest make a last one. */
export function fillWaves(waves: readonly Wave[], selected: readonly ClusterInfo[]): FilledWave[] {
  const rest = new Set(selected);
  const last: Wave = { maxUnreachable: 0 };
  return [...waves, last].map(({ selector = {}, count, maxUnreachable }) => {
    const clusters = [...rest].filter(({ labels }) => matchesSelector(selector, labels)).slice(0, count);
    for (const cluster of clusters) rest.delete(cluster);
    return { clusters, maxUnreachable };
  });
}

/** A cluster of the wave, and the hash of the Manifest that it should run. */
export interface Progress {
  status: ClusterStatus;
  wanted: string | undefined;
}

/** One that went out of reach after it had proved the release still counts. */
export function isUpToDate({ status: { state, applied, proven }, wanted }: Progress): boolean {
  const runsIt = wanted !== undefined && applied === wanted && proven === wanted;
  return runsIt && (state === 'Ready' || state === 'Unreachable');
}

export interface Holdup {
  reason: 'WaveFailed' | 'Progressing' | 'Unreachable';
  clusters: ClusterStatus[];
}

/** What keeps the next wave from starting, if anything does. */
export function holdupOf(wave: readonly Progress[], maxUnreachable: number): Holdup | undefined {
  const behind = wave.filter((each) => !isUpToDate(each));
  const lagging = behind.map(({ status }) => status);
  const { Failed: failed, Unreachable: unreachable = [] } = Object.groupBy(lagging, ({ state }) => state);
  if (failed) return { reason: 'WaveFailed', clusters: failed };
  if (lagging.length > unreachable.length)
    return { reason: 'Progressing', clusters: lagging.filter(({ state }) => state !== 'Unreachable') };
  // One that went out of reach after it was given the release may have been cut off by it.
  const isSuspect = behind.some(({ status, wanted }) => status.applied === wanted);
  return isSuspect || unreachable.length > maxUnreachable
    ? { reason: 'Unreachable', clusters: unreachable }
    : undefined;
}
