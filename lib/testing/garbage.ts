import type { Client } from '../kube/client.ts';
import type { KubeObject, OwnerReference } from '../kube/objects.ts';

/**
 * Whether only the garbage collector's delay keeps an object: no finalizer holds it, and each of its owners is gone or
 * garbage too. The delay is milliseconds, or up to 30 s for a kind that the collector has yet to discover.
 */
export async function isGarbage(
  client: Client,
  { metadata }: KubeObject,
  dependentUids: readonly string[] = [],
): Promise<boolean> {
  const { namespace, uid = '', ownerReferences = [], finalizers = [] } = metadata;
  if (ownerReferences.length === 0 || finalizers.length > 0 || dependentUids.includes(uid)) return false;

  const keepsIt = async (reference: OwnerReference): Promise<boolean> => {
    const kind = await client.findKind(reference);
    // The collector leaves alone an object whose owner it cannot look up.
    if (!kind || (kind.namespaced && !namespace)) return true;
    const owner = await client.find(kind, { namespace, name: reference.name });
    if (owner?.metadata.uid !== reference.uid) return false;
    return !(await isGarbage(client, owner, [...dependentUids, uid]));
  };
  return !(await Promise.all(ownerReferences.map(keepsIt))).includes(true);
}
