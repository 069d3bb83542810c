import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { outboard } from '../../test/support/run.ts';
import { removeObjects, startOutboard, withContender } from '../contenders.ts';
import { figure, ratios, short, withSpread } from '../figure.ts';
import { NAMESPACE } from '../load/widgets.ts';
import { type Measure, repeat } from '../measure.ts';
import type { Rig } from '../rig.ts';
import { Widget } from '../widget-controller.ts';

interface Timed {
  seconds: number;
  /** Other than dry runs, by the API server's count. */
  writes: number;
}

const MODULE = fileURLToPath(new URL('../widget-controller.ts', import.meta.url));
const WRITERS = 16;

/** The command previews new Widgets, Outboard converges as many, and the command previews those. */
export const preview: Measure = {
  controller: 'widget',
  async run(rig, { scaled, rounds }) {
    const count = scaled(2_000);
    await withContender(rig, startOutboard, () => rig.load('createWidgets', 'warm-up', scaled(1_000)));
    const taken = await repeat(rounds, async () => {
      await createWidgets(rig, count);
      const fresh = await timePreview(rig, count, count);
      await removeObjects(rig);
      const converging = await timeConverging(rig, count);
      const settled = await timePreview(rig, count, 0);
      await removeObjects(rig);
      return { fresh, converging, settled };
    });
    const secondsOf = (step: keyof (typeof taken)[number]): number[] =>
      taken.map((round) => round[step].seconds);
    return [
      figure(
        `writes during a preview of ${short(count)} objects`,
        taken.map(({ fresh, settled }) => fresh.writes + settled.writes),
        0,
        `creating and converging them made ${withSpread(
          taken.map(({ converging }) => converging.writes),
          'writes',
        )}`,
      ),
      figure(
        `time to preview ${short(count)} new objects, times our own to converge them`,
        ratios(secondsOf('fresh'), secondsOf('converging')),
        1,
        `${withSpread(secondsOf('fresh'), 's')} with the command's start, and ${withSpread(secondsOf('converging'), 's')} to converge`,
      ),
      figure(
        'the same, once they have converged',
        ratios(secondsOf('settled'), secondsOf('converging')),
        1,
        withSpread(secondsOf('settled'), 's'),
      ),
    ];
  },
};

async function createWidgets(rig: Rig, count: number): Promise<void> {
  const names = Array.from({ length: count }, () => randomUUID());
  await pLimit(WRITERS).map(names, (name) =>
    rig.cluster.client.create(Widget, { metadata: { namespace: NAMESPACE, name }, spec: { text: 'new' } }),
  );
  await rig.untilQuiet();
}

async function timed(rig: Rig, work: () => Promise<unknown>): Promise<Timed> {
  const served = (): Promise<number> =>
    rig.requestsServed((labels) =>
      /dry_run="".*resource="(widgets|configmaps|events)".*verb="(POST|PUT|PATCH|APPLY|DELETE)/.test(labels),
    );
  const before = await served();
  const began = performance.now();
  await work();
  return { seconds: (performance.now() - began) / 1000, writes: (await served()) - before };
}

function timePreview(rig: Rig, count: number, changing: number): Promise<Timed> {
  const KUBECONFIG = join(rig.directory, 'preview-kubeconfig');
  writeFileSync(KUBECONFIG, rig.cluster.kubeconfig());
  return timed(rig, async () => {
    const args = ['preview', MODULE, '--cluster', 'local'];
    const { stdout, stderr } = await outboard(args, { cwd: rig.directory, env: { KUBECONFIG } });
    const expected = `${short(changing)} of ${short(count)} objects would change; 0 would fail`;
    if (stdout.trim().split('\n').at(-1) !== expected)
      throw new Error(`the preview said: ${stdout}${stderr}`);
  });
}

/** As `converge` does it. A forwarder that started after the Widgets would send them through the slower backlog lane. */
async function timeConverging(rig: Rig, count: number): Promise<Timed> {
  const contender = await startOutboard(rig);
  const result = await timed(rig, () => rig.load('createWidgets', randomUUID().slice(0, 8), count));
  await contender.untilIdle();
  await contender.stop();
  await rig.untilQuiet();
  return result;
}
