import type { Process } from '../lib/local/processes.ts';
import type { LogEvent } from '../lib/local/stack/lambda/logs.ts';
import { NAMESPACE } from './load/widgets.ts';
import { scrape, sumOf } from './prometheus.ts';
import type { Rig } from './rig.ts';
import { untilSteady } from './wait.ts';
import { Widget } from './widget-controller.ts';

/** A running controller of Widgets. Only one runs at a time. */
export interface Contender {
  /** The process that holds the watches. */
  watcher: Process;
  /** How many have ended since it started. */
  reconciles(): Promise<number>;
  untilIdle(): Promise<void>;
  stop(): Promise<unknown>;
}

export type Start = (rig: Rig) => Promise<Contender>;

export const startOutboard: Start = async (rig) => {
  const { forwarder, lambda } = rig;
  let reconciles = 0;
  const count = ({ message }: LogEvent): void => {
    if (message.includes('"outcome":')) reconciles++;
  };
  lambda.logs.on('line', count);
  await forwarder.start();
  const hasSentAll = async (): Promise<boolean> =>
    sumOf(await scrape(forwarder.statusUrl), 'outboard_forwarder_pending_keys') === 0;
  const isEmpty = async (): Promise<boolean> =>
    (await rig.queueLength(rig.source)) + (await rig.queueLength(rig.backlog)) === 0;
  return {
    watcher: forwarder.process as Process,
    reconciles: async () => reconciles,
    untilIdle: () => untilSteady('Outboard is idle', async () => (await hasSentAll()) && isEmpty()),
    stop() {
      lambda.logs.off('line', count);
      return forwarder.stop();
    },
  };
};

/** Gives a contender an empty cluster, and leaves one. */
export async function withContender<T>(
  rig: Rig,
  start: Start,
  use: (contender: Contender) => Promise<T>,
): Promise<T> {
  const contender = await start(rig);
  const result = await use(contender);
  await contender.untilIdle();
  await contender.stop();
  await removeObjects(rig);
  return result;
}

/** Straight from etcd: through the API server, removing them would take as long as the measure. */
export async function removeObjects(rig: Rig): Promise<void> {
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  for (const resource of ['configmaps', `${Widget.apiVersion.split('/')[0]}/${Widget.plural}`]) {
    const folder = `/registry/${resource}/${NAMESPACE}`;
    // "0" is the character after "/".
    const body = JSON.stringify({ key: base64(`${folder}/`), range_end: base64(`${folder}0`) });
    const response = await fetch(`${rig.cluster.etcdUrl}/v3/kv/deleterange`, { method: 'POST', body });
    if (!response.ok) throw new Error(`etcd refused to delete ${folder}: ${await response.text()}`);
  }
  await rig.untilQuiet();
}
