import { retryingConflicts, unchanged } from '../../kube/conflicts.ts';
import { isNotFound } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import type { Kind, KubeObject, ObjectName } from '../../kube/objects.ts';
import type { PhaseOwner } from './owner.ts';

/** Reads an object that the owner does not manage, and lists the owner on it so that its changes are heard. */
export function observe<T extends KubeObject>(
  owner: PhaseOwner,
  kind: Kind<T, unknown>,
  name: ObjectName,
  labels: Record<string, string> = {},
): Promise<T | undefined> {
  const { client, strategy } = owner;
  return retryingConflicts(async () => {
    const live = await client.find(kind, name);
    if (!live) return undefined;
    const ours = strategy.observer(owner.object);
    const owners = strategy.ownersOf(live);
    const isListed = owners.some(({ uid }) => uid === ours.uid);
    const hasLabels = sameJson({ ...live.metadata.labels, ...labels }, live.metadata.labels ?? {});
    if (isListed && hasLabels) return live;
    if (!isListed) await owner.assertNotDeleted();
    const wanted = isListed ? owners : [...owners.filter((entry) => !owner.is(entry)), ours];
    return client.patch(kind, name, { metadata: { ...unchanged(live), ...strategy.store(wanted), labels } });
  });
}

/** Takes the owner off an object's list, if the object is still as it was read, and changes nothing else. */
export async function release(
  owner: PhaseOwner,
  kind: Kind<KubeObject, unknown>,
  live: KubeObject,
): Promise<void> {
  const { client, strategy } = owner;
  const owners = strategy.ownersOf(live);
  const others = owners.filter((entry) => !owner.is(entry));
  if (others.length === owners.length) return;
  await client
    .patch(kind, live.metadata, { metadata: { ...unchanged(live), ...strategy.store(others) } })
    .catch((error) => {
      if (!isNotFound(error, live.metadata)) throw error;
    });
}
