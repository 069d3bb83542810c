import type { Client } from '../../kube/client.ts';
import { groupKind, type Kind, type KubeObject } from '../../kube/objects.ts';

/**
 * Deletes those of `objects` that belong only to an earlier object of `owner`'s name, and says whether there were any.
 * Kubernetes' garbage collector can miss an owner that was deleted and made again while its watch was down.
 */
export async function deleteLeftovers(
  client: Client,
  kind: Kind<KubeObject, unknown>,
  objects: readonly KubeObject[],
  owner: KubeObject,
): Promise<boolean> {
  const leftovers = objects.filter(
    (object) => !object.metadata.deletionTimestamp && isLeftover(object, owner),
  );
  for (const { metadata } of leftovers) {
    const { uid, resourceVersion } = metadata;
    await client.delete(kind, metadata, { preconditions: { uid, resourceVersion } });
  }
  return leftovers.length > 0;
}

function isLeftover({ metadata: { ownerReferences = [] } }: KubeObject, owner: KubeObject): boolean {
  const { name, uid } = owner.metadata;
  const [only] = ownerReferences;
  return (
    ownerReferences.length === 1 &&
    only?.name === name &&
    only.uid !== uid &&
    groupKind(only) === groupKind(owner)
  );
}
