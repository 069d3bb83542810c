import { existingKind } from 'outboard';
import { historyKey } from '../history.ts';
import type { Random } from '../random.ts';
import type { Rig } from '../rig.ts';
import { KILLS, Plain } from '../sandbox/plain.ts';
import { NAMESPACE, PLAIN } from '../subjects.ts';
import { unlessOutage } from '../workload.ts';

const KILLER_LABEL = 'chaos.outboard.dev/killer';

export function isKiller({ metadata }: { metadata: { labels?: Record<string, string> } }): boolean {
  return metadata.labels?.[KILLER_LABEL] !== undefined;
}

/** Makes an object whose every reconcile kills its sandbox, or would if the runtime let it. */
export async function addKiller({ sites, history }: Rig, random: Random, struck: () => void): Promise<void> {
  const [{ cluster }, kill] = [random.pick(sites), random.pick(KILLS)];
  const metadata = {
    namespace: NAMESPACE,
    name: `killer-${random.between(0, 1e9)}`,
    labels: { [KILLER_LABEL]: kill },
  };
  const spec = { text: '', children: [], workMs: 100, failures: 0, kill };
  const made = await cluster.client.create(existingKind(Plain), { metadata, spec }).catch(unlessOutage);
  if (!made) return;
  history.record({ type: 'killer', key: historyKey(PLAIN.controller, cluster.id, metadata) });
  struck();
}

export async function removeKillers({ sites }: Rig): Promise<void> {
  for (const { cluster } of sites) {
    const killers = (await cluster.client.list(Plain, { namespace: NAMESPACE })).filter(isKiller);
    for (const { metadata } of killers) await cluster.client.delete(Plain, metadata);
  }
}
