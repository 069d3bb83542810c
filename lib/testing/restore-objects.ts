import { SYSTEM_NAMESPACE } from '../formats/watch-list.ts';
import { Namespace } from '../kube/builtin-kinds.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { isRecord, parseJson } from '../kube/json.ts';
import type { Unstructured } from '../kube/objects.ts';
import { installObjects } from '../local/cluster/install.ts';

/** Whether an object was read from a cluster, as by `outboard preview --save`, and not written by hand. */
export function isSaved({ metadata }: Unstructured): boolean {
  return metadata.uid !== undefined;
}

/**
 * Puts objects from another cluster into this one as they were: with their namespaces, owners, field managers and
 * status, and being deleted if they were. Their UIDs and generations start afresh.
 */
export async function restoreObjects(client: Client, objects: readonly Unstructured[]): Promise<void> {
  const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  namespaces.delete(SYSTEM_NAMESPACE);
  for (const name of namespaces) await client.apply(Namespace, { metadata: { name } });

  // First with no owners, since each needs its new UID before another can name it.
  const newUids = new Map<string, string>();
  const definitionsFirst = objects.toSorted((a, b) => Number(isDefinition(b)) - Number(isDefinition(a)));
  for (const object of definitionsFirst) {
    await installObjects(client, [draftOf(object)]);
    const { metadata } = await client.get(await client.kindOf(object), object.metadata);
    newUids.set(object.metadata.uid ?? '', metadata.uid ?? '');
  }
  const renewed: Unstructured[] = parseJson(
    JSON.stringify(objects).replace(
      /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g,
      (uid) => newUids.get(uid) ?? uid,
    ),
  );
  const present = new Set(newUids.values());
  for (const object of renewed) await complete(client, object, present);
  for (const object of renewed.filter(({ metadata }) => metadata.deletionTimestamp))
    await client.delete(await client.kindOf(object), object.metadata);
}

function isDefinition({ kind }: Unstructured): boolean {
  return kind === 'CustomResourceDefinition';
}

function draftOf(object: Unstructured): Unstructured {
  const { name, namespace, labels, annotations, finalizers } = object.metadata;
  const draft = {
    ...object,
    metadata: { name, namespace, labels, annotations, finalizers },
    status: undefined,
  };
  // This cluster has another range of addresses.
  const { spec } = object;
  const hasAddress = object.kind === 'Service' && isRecord(spec) && spec.clusterIP !== 'None';
  return hasAddress ? { ...draft, spec: { ...spec, clusterIP: undefined, clusterIPs: undefined } } : draft;
}

async function complete(client: Client, object: Unstructured, present: ReadonlySet<string>): Promise<void> {
  const kind = await client.kindOf(object);
  const { generation, labels, annotations, ownerReferences, managedFields } = object.metadata;
  if (object.status && !isDefinition(object)) {
    const asOfNow = (key: string, value: unknown): unknown =>
      key === 'observedGeneration' ? Number(value === generation) : value;
    const patch = { status: parseJson(JSON.stringify(object.status, asOfNow)) };
    // A kind with no status subresource keeps its status in the object itself.
    await client
      .patch(kind, object.metadata, patch, { subresource: 'status' })
      .catch((error) =>
        hasStatus(error, 404) ? client.patch(kind, object.metadata, patch) : Promise.reject(error),
      );
  }
  // The garbage collector would delete an object whose owner was not saved.
  const owners = ownerReferences?.filter(({ uid }) => present.has(uid));
  await client.patch(kind, object.metadata, { metadata: { labels, annotations, ownerReferences: owners } });
  if (managedFields) await client.patch(kind, object.metadata, { metadata: { managedFields } });
}
