import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap, ConnectionError, KubeError } from 'outboard';
import type { LocalCluster } from '../../lib/local/cluster/cluster.ts';
import { historyKey } from './history.ts';
import type { Random } from './random.ts';
import type { Rig } from './rig.ts';
import { CONTENDED, NAMESPACE, PLAIN, SUBJECTS, type Subject, WISH_ANNOTATION } from './subjects.ts';

const PAUSE_MS = 200;
const SUFFIXES = ['a', 'b', 'c'];
const TARGETS = SUBJECTS.flatMap((subject) => subject.names.map((name) => ({ subject, name })));

/** The users: they edit, delete and create again, and now and then delete what a controller made. */
export class Workload {
  readonly counts = { edits: 0, deletions: 0, 'deleted children': 0 };
  readonly #rig: Rig;

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  async run(cluster: LocalCluster, random: Random, signal: AbortSignal): Promise<void> {
    while (!signal.aborted)
      await Promise.all([this.#step(cluster, random).catch(unlessOutage), sleep(PAUSE_MS)]);
  }

  async #step(cluster: LocalCluster, random: Random): Promise<void> {
    if (random.chance(15)) return this.#edit(cluster, PLAIN, CONTENDED, random);
    const { subject, name } = random.pick(TARGETS);
    const roll = random.between(1, 100);
    if (roll <= 12) {
      if (await cluster.client.delete(subject.kind, { namespace: NAMESPACE, name })) this.counts.deletions++;
    } else if (roll <= 22) {
      const child = { namespace: NAMESPACE, name: `${name}-${random.pick(SUFFIXES)}` };
      if (await cluster.client.delete(ConfigMap, child)) this.counts['deleted children']++;
    } else {
      await this.#edit(cluster, subject, name, random);
    }
  }

  async #edit(cluster: LocalCluster, subject: Subject, name: string, random: Random): Promise<void> {
    const { history, runtime } = this.#rig;
    const suffixes = random.shuffled(SUFFIXES).slice(0, random.between(1, SUFFIXES.length));
    const wish = {
      text: `text-${random.between(0, 1e9)}`,
      configMaps: suffixes.map((suffix) => `${name}-${suffix}`),
    };
    const spec = await subject.spec(name, wish, random, runtime.registry.address);
    const { metadata } = await cluster.client.apply(subject.kind, {
      metadata: { namespace: NAMESPACE, name, annotations: { [WISH_ANNOTATION]: JSON.stringify(wish) } },
      spec,
    });
    const { uid = '', generation = 0 } = metadata;
    history.record({
      type: 'edited',
      key: historyKey(subject.controller, cluster.id, metadata),
      uid,
      generation,
    });
    this.counts.edits++;
  }
}

/** An API server that is down or starting refuses in many ways. Only 400 and 422 mean that the edit is wrong. */
export function unlessOutage(error: unknown): undefined {
  const isOutage =
    error instanceof ConnectionError || (error instanceof KubeError && ![400, 422].includes(error.status));
  if (!isOutage) throw error;
}
