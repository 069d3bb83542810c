import { setTimeout as sleep } from 'node:timers/promises';
import { type Contender, startOutboard, withContender } from '../contenders.ts';
import { figure, median, percentile, short } from '../figure.ts';
import type { Measure } from '../measure.ts';
import type { Rig } from '../rig.ts';
import { type CpuTime, describeCpu } from '../usage.ts';
import { untilSteady } from '../wait.ts';

const EDITS = { prefix: 'edited', widgets: 20, pauseMs: 100, field: 'text' } as const;
const QUIET_MS = 10_000;

interface Resend {
  /** Milliseconds from each edit to its status, before the restart and after it. */
  quiet: number[];
  flooded: number[];
  seconds: number;
  cpu: CpuTime;
}

/** A forwarder restarts and sends every key, while users go on editing. It runs once. */
export const flood: Measure = {
  controller: 'widget',
  run: (rig, { scaled }) =>
    withContender(rig, startOutboard, async (outboard) => {
      const [few, count] = [scaled(1_000), scaled(10_000)];
      // A second lane at work needs more sandboxes, and an edit may get a cold one. That is reported apart.
      await rig.load('createWidgets', EDITS.prefix, few);
      const cold = await resend(rig, outboard, few, 0);
      await rig.load('createWidgets', 'old', count - few);
      const { quiet, flooded, seconds, cpu } = await resend(rig, outboard, count, QUIET_MS);

      const slow = percentile(flooded, 99);
      return [
        figure(
          `edit to status during a resend of ${short(count)} keys, warm, 99th percentile, times the quiet median`,
          [slow / median(quiet)],
          5,
          `quiet median ${short(median(quiet))} ms; in the resend, median ${short(median(flooded))} ms and 99th percentile ${short(slow)} ms`,
          `the resend ended after ${short(seconds)} s, under ${flooded.length} edits`,
          `in an earlier resend, which started the sandboxes, the slowest edit took ${short(Math.max(...cold.flooded))} ms`,
          `CPU ms per key: ${describeCpu([cpu], count)}`,
        ),
      ];
    }),
};

async function resend(rig: Rig, outboard: Contender, count: number, quietMs: number): Promise<Resend> {
  await outboard.untilIdle();
  await rig.untilQuiet();
  await rig.load('startEditing', EDITS);
  await sleep(quietMs);
  const stoppedAt = Date.now();
  await rig.forwarder.stop();
  const before = await outboard.reconciles();
  await rig.forwarder.start();
  const [startedAt, spent] = [Date.now(), rig.countCpu()];
  // This is also the check that the backlog is not starved: it fails if the resend never ends.
  await untilSteady(
    'the resend has ended',
    async () => (await outboard.reconciles()) - before >= count && (await rig.queueLength(rig.backlog)) === 0,
  );
  const [seconds, cpu] = [(Date.now() - startedAt) / 1000, spent()];
  const edits = await rig.load('stopEditing');
  return {
    quiet: edits.filter(({ at, ms }) => at + ms < stoppedAt).map(({ ms }) => ms),
    flooded: edits.filter(({ at }) => at >= startedAt).map(({ ms }) => ms),
    seconds,
    cpu,
  };
}
