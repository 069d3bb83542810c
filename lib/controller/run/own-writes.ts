import type { Client } from '../../kube/client.ts';
import { cloneJson, sameJson } from '../../kube/json.ts';
import type { Kind, KubeObject } from '../../kube/objects.ts';

/** Each object as the server had it at the `resourceVersion` that it carries. A reconcile may edit the object itself. */
const stored = new WeakMap<KubeObject, KubeObject>();

/** Call it before anything edits the object. */
export function rememberAsRead(object: KubeObject): void {
  stored.set(object, cloneJson(object));
}

/**
 * Copies one of the library's own writes into the object. Its `resourceVersion` follows only if nobody else has written
 * since the read: otherwise an `update` of the object would erase that write, and must conflict.
 */
export function followWrite<T extends KubeObject>(
  object: T,
  written: T,
  copy: (target: T, source: T) => void,
): void {
  const expected = (stored.get(object) ?? cloneJson(object)) as T;
  copy(object, written);
  copy(expected, cloneJson(written));
  stored.set(object, expected);
  const { resourceVersion, managedFields } = written.metadata;
  const metadata = { ...expected.metadata, resourceVersion, managedFields };
  if (sameJson({ ...expected, metadata }, written))
    Object.assign(object.metadata, { resourceVersion, managedFields });
}

/** Sets or removes one label or annotation, unless it is already so. */
export async function setMetadataEntry(
  client: Client,
  kind: Kind<KubeObject, unknown>,
  object: KubeObject,
  [field, key]: ['labels' | 'annotations', string],
  value: string | undefined,
): Promise<void> {
  const { metadata } = object;
  if (metadata[field]?.[key] === value) return;
  const written = await client.patch(kind, metadata, {
    metadata: { uid: metadata.uid, [field]: { [key]: value ?? null } },
  });
  followWrite(object, written, (target, source) => {
    target.metadata[field] = source.metadata[field];
  });
}
