import { setTimeout as sleep } from 'node:timers/promises';
import { clusterFaults, tickingKeys } from './cluster-checks.ts';
import { removeKillers } from './faults/killers.ts';
import { playFaults } from './faults/plan.ts';
import { monotonicNow } from './history.ts';
import {
  killersInCompany,
  lostChanges,
  overlaps,
  timerFaults,
  undeservedLetters,
  unnamedKillers,
  unreportedBlindness,
  type Violation,
} from './history-checks.ts';
import { Random } from './random.ts';
import { DEAD_LETTER_AFTER, type Rig } from './rig.ts';
import { TIMER_SECONDS } from './subjects.ts';
import type { Workload } from './workload.ts';

/** Less than a settled Manifest's own timer of 300 s, which would repair a lost change. */
const SETTLE_LIMIT_MS = 240_000;

/** Edits and faults together. Both stop at once, so that no later edit covers for one that a fault lost. */
export async function storm(rig: Rig, workload: Workload, seed: number, round: number): Promise<void> {
  await removeKillers(rig);
  const over = new AbortController();
  await Promise.all([
    ...rig.sites.map(({ cluster }) =>
      workload.run(cluster, new Random(seed, `edits ${round} ${cluster.id}`), over.signal),
    ),
    playFaults(rig, new Random(seed, `faults ${round}`)).finally(() => over.abort()),
  ]);
  rig.traps.clear();
}

/** Touches nothing and waits for the promises to hold. Returns those that are broken for good, or still at the limit. */
export async function judge(rig: Rig): Promise<{ violations: Violation[]; timers: number }> {
  const quietSince = monotonicNow();
  const clusters = rig.sites.map(({ cluster }) => cluster);
  for (;;) {
    const letters = await rig.deadLetters();
    const ticking = (await Promise.all(clusters.map(tickingKeys))).flat();
    const unsettled = (await Promise.all(clusters.map(clusterFaults))).flat();
    const entries = rig.history.read();
    const broken = [
      ...overlaps(entries),
      ...undeservedLetters(entries, letters, DEAD_LETTER_AFTER),
      ...killersInCompany(entries),
      ...unreportedBlindness(entries),
    ];
    if (broken.length > 0) return { violations: broken, timers: 0 };

    unsettled.push(
      ...lostChanges(entries),
      ...unnamedKillers(entries, letters),
      ...timerFaults(entries, ticking, TIMER_SECONDS * 1000, quietSince),
    );
    if (unsettled.length === 0 || monotonicNow() - quietSince > SETTLE_LIMIT_MS)
      return { violations: unsettled, timers: ticking.length };
    await sleep(1_000);
  }
}
