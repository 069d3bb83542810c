import type { RunRecordFields } from '../../lib/formats/run-record.ts';
import { groupKind, type ObjectName } from '../../lib/kube/objects.ts';
import type { LogEvent } from '../../lib/local/stack/lambda/logs.ts';
import { TwoLevelCache } from '../../lib/runtime/cache.ts';
import { fixedRoster } from '../../lib/runtime/clusters/roster.ts';
import { runInProcess } from '../../lib/runtime/memory/run-in-process.ts';
import { Journal } from '../../lib/runtime/running/journal.ts';
import { logThrough } from '../../lib/runtime/running/log.ts';
import { removeObjects, startOutboard } from '../contenders.ts';
import { callsPrice, logsPrice, type Usage } from '../cost/usage.ts';
import { figure, median, ratios, short, withSpread } from '../figure.ts';
import { NAMESPACE } from '../load/widgets.ts';
import { type Measure, repeat } from '../measure.ts';
import type { Rig } from '../rig.ts';
import controller, { Widget } from '../widget-controller.ts';
import { usageOf } from './cost.ts';

const WIDGETS = 20;
const RECORDED: (keyof RunRecordFields)[] = ['causes', 'moreCauses', 'waitedMs', 'changes', 'moreChanges'];

/** What it takes to log each run's causes and writes. The product has no switch, so the journal is stubbed out. */
export const recording: Measure = {
  controller: 'widget',
  async run(rig, { scaled, rounds }) {
    const outboard = await startOutboard(rig);
    await rig.load('createWidgets', 'told', WIDGETS);
    await outboard.untilIdle();
    const sizes: number[] = [];
    const weigh = ({ message }: LogEvent): void => {
      if (message.includes('"outcome":')) sizes.push(recordedBytes(message));
    };
    rig.lambda.logs.on('line', weigh);
    const edits = {
      prefix: 'told',
      widgets: WIDGETS,
      count: scaled(100),
      pauseMs: 30,
      field: 'text',
    } as const;
    const { usage, isFair } = await usageOf(rig, outboard, () => rig.load('editInTurn', edits));
    rig.lambda.logs.off('line', weigh);
    await outboard.stop();

    await timePairs(rig, scaled(100));
    const pairs = await repeat(rounds, () => timePairs(rig, scaled(500)));
    await removeObjects(rig);

    const [recorded, bare] = [pairs.map((pair) => pair.recorded), pairs.map((pair) => pair.bare)];
    const slowdowns = ratios(recorded, bare);
    const price = (used: Usage): number => callsPrice(used, isFair) + logsPrice(used);
    const priceWithout = (slowdown: number): number =>
      price({
        ...usage,
        logBytes: usage.logBytes - median(sizes),
        gigabyteSeconds: usage.gigabyteSeconds / Math.max(1, slowdown),
      });
    return [
      figure(
        "time of a plain reconcile that records its causes and writes, times one that doesn't",
        slowdowns,
        1.05,
        `${withSpread(recorded, 'ms')} and ${withSpread(bare, 'ms')}, in this process, with no queue or table to dilute it`,
      ),
      figure(
        'the same: cost with logs',
        slowdowns.map((slowdown) => price(usage) / priceWithout(slowdown)),
        1.1,
        `${short(median(sizes))} of a reconcile's ${short(usage.logBytes)} bytes of log, and no call`,
      ),
    ];
  },
};

function recordedBytes(message: string): number {
  const line = JSON.parse(message);
  const whole = Buffer.byteLength(JSON.stringify(line));
  if (!line.causes?.length || !line.changes) throw new Error('a run recorded no causes or writes');
  for (const field of RECORDED) delete line[field];
  return whole - Buffer.byteLength(JSON.stringify(line));
}

/** The median milliseconds of runs with the journal and without, which take turns. */
async function timePairs(rig: Rig, count: number): Promise<{ recorded: number; bare: number }> {
  const { note, fields } = Journal.prototype;
  const journals = { recorded: { note, fields }, bare: { note: () => undefined, fields: () => ({}) } };
  const times = { recorded: [] as number[], bare: [] as number[] };
  const cache = new TwoLevelCache({ memoryBytes: 2 ** 20 });
  try {
    for (let index = 0; index < count; index++) {
      const name = { namespace: NAMESPACE, name: `told-${index % WIDGETS}` };
      for (const side of index % 2 ? (['recorded', 'bare'] as const) : (['bare', 'recorded'] as const)) {
        Object.assign(Journal.prototype, journals[side]);
        times[side].push(await timeEdit(rig, name, cache));
      }
    }
  } finally {
    Object.assign(Journal.prototype, journals.recorded);
  }
  return { recorded: median(times.recorded), bare: median(times.bare) };
}

async function timeEdit({ cluster }: Rig, name: ObjectName, cache: TwoLevelCache): Promise<number> {
  const { client } = cluster;
  const { metadata } = await client.patch(Widget, name, { spec: { text: crypto.randomUUID() } });
  const key = { cluster: 'local', kind: groupKind(Widget), namespace: NAMESPACE, name: name.name };
  const { uid, resourceVersion } = metadata;
  const causes = [
    { ...name, kind: key.kind, change: 'spec' as const, uid, resourceVersion, manager: 'bench' },
  ];
  const trigger = { message: { type: 'event' as const, ...key, causes }, sentAt: Date.now() };
  const began = performance.now();
  const result = await runInProcess(
    { key, number: 2, failures: 0, trigger, origin: { causes } },
    {
      controller,
      cache,
      log: logThrough((_level, message, fields) => JSON.stringify({ message, ...fields })),
      roster: fixedRoster([{ id: key.cluster }]),
      home: async () => client.connection,
      remote: () => client.connection,
      sendEvents: async () => undefined,
    },
  );
  if ('error' in result) throw new Error(`a timed run failed: ${result.error}`);
  return performance.now() - began;
}
