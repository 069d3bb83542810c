import { Checked, Unchecked } from '../admission-controller.ts';
import { figure, median, ratios, withSpread } from '../figure.ts';
import { type Measure, repeat } from '../measure.ts';

const WARM_REQUESTS = 200;

async function timed(action: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await action();
  return performance.now() - began;
}

export const admission: Measure = {
  controller: 'admission',
  async run(rig, { rounds, scaled }) {
    // A dry run passes through admission and wakes no reconcile.
    const create = (kind: typeof Checked, text = 'admitted'): Promise<unknown> =>
      rig.cluster.client.create(
        kind,
        { metadata: { namespace: 'default', name: 'it' }, spec: { text } },
        { dryRun: true },
      );
    if (await create(Checked, 'refused').catch(() => undefined))
      throw new Error('the webhook is not being called');
    await rig.untilQuiet();

    const warm = await repeat(rounds, async () => {
      const pairs = await repeat(scaled(WARM_REQUESTS), async () => ({
        checked: await timed(() => create(Checked)),
        unchecked: await timed(() => create(Unchecked)),
      }));
      return {
        ours: median(pairs.map((pair) => pair.checked)),
        beside: median(pairs.map((pair) => pair.unchecked)),
      };
    });
    const cold = await repeat(rounds * 5, async () => {
      for (const each of rig.lambda.functions.values()) each.recycle();
      const beside = await timed(
        () => rig.processes.start('node', process.execPath, ['-e', '0'], { env: {}, stdio: 'ignore' }).exited,
      );
      return { beside, ours: await timed(() => create(Checked)) };
    });

    const row = (measure: string, pairs: typeof warm, target: number, peer: string) => {
      const [ours, beside] = [pairs.map((pair) => pair.ours), pairs.map((pair) => pair.beside)];
      return figure(
        `${measure}, times ${peer}`,
        ratios(ours, beside),
        target,
        `${withSpread(ours, 'ms')}; ${peer} ${withSpread(beside, 'ms')}`,
      );
    };
    return [
      row('create with validate, warm, median', warm, 3, 'one with no webhook'),
      row('create with validate, cold start', cold, 10, 'node -e 0'),
    ];
  },
};
