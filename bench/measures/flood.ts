import { setTimeout as sleep } from 'node:timers/promises';
import { startOutboard, withContender } from '../contenders.ts';
import { figure, median, percentile, short } from '../figure.ts';
import type { Measure } from '../measure.ts';
import { describeCpu } from '../usage.ts';
import { untilSteady } from '../wait.ts';

const EDITED = 20;
const QUIET_MS = 10_000;

/** A forwarder restarts and sends every key, while a user goes on editing. It runs once. */
export const flood: Measure = {
  controller: 'widget',
  run: (rig, { scaled }) =>
    withContender(rig, startOutboard, async (outboard) => {
      const count = scaled(10_000);
      await rig.load('createWidgets', 'flood', count);
      await outboard.untilIdle();
      await rig.untilQuiet();

      await rig.load('startEditing', { prefix: 'flood', widgets: EDITED, pauseMs: 100, field: 'text' });
      await sleep(QUIET_MS);
      const stoppedAt = Date.now();
      await rig.forwarder.stop();
      const before = await outboard.reconciles();
      await rig.forwarder.start();
      const [startedAt, cpu] = [Date.now(), rig.countCpu()];
      // This is also the check that the backlog is not starved: it fails if the resend never ends.
      await untilSteady(
        'the resend has ended',
        async () =>
          (await outboard.reconciles()) - before >= count && (await rig.queueLength(rig.backlog)) === 0,
      );
      const [seconds, spent] = [(Date.now() - startedAt) / 1000, cpu()];
      const edits = await rig.load('stopEditing');

      const quiet = median(edits.filter(({ at, ms }) => at + ms < stoppedAt).map(({ ms }) => ms));
      const flooded = edits.filter(({ at }) => at >= startedAt).map(({ ms }) => ms);
      const slow = percentile(flooded, 99);
      return [
        figure(
          `edit to status during a resend of ${short(count)} keys, 99th percentile, times the quiet median`,
          [slow / quiet],
          5,
          `quiet median ${short(quiet)} ms; in the resend, median ${short(median(flooded))} ms and 99th percentile ${short(slow)} ms`,
          `the resend ended after ${short(seconds)} s, under ${flooded.length} edits`,
          `CPU ms per key: ${describeCpu([spent], count)}`,
        ),
      ];
    }),
};
