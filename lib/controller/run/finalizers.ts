import type { Client } from '../../kube/client.ts';
import { retryingConflicts } from '../../kube/conflicts.ts';
import { hasStatus } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import { describeObject, type Kind, type KubeObject } from '../../kube/objects.ts';
import { followWrite } from './own-writes.ts';

/** Adds a finalizer unless it is there, and updates the object. */
export async function addFinalizer(
  client: Client,
  kind: Kind<KubeObject, unknown>,
  object: KubeObject,
  name: string,
): Promise<void> {
  const exists = await editFinalizers(client, kind, object, (names) =>
    names.includes(name) ? names : [...names, name],
  );
  if (!exists) throw new Error(`${describeObject(object)} was deleted before its finalizer could be added`);
}

/** Removes finalizers and leaves the others. An object that is gone counts as done. */
export async function removeFinalizer(
  client: Client,
  kind: Kind<KubeObject, unknown>,
  object: KubeObject,
  ...unwanted: string[]
): Promise<void> {
  await editFinalizers(client, kind, object, (names) => names.filter((name) => !unwanted.includes(name)));
}

async function editFinalizers(
  client: Client,
  kind: Kind<KubeObject, unknown>,
  object: KubeObject,
  edit: (names: string[]) => string[],
): Promise<boolean> {
  const { metadata } = object;
  let isGone = false;
  const write = async (): Promise<boolean> => {
    if (isGone) return false;
    const wanted = edit(metadata.finalizers ?? []);
    if (sameJson(wanted, metadata.finalizers ?? [])) return true;
    // The list is replaced whole, so it must still be the one that we read.
    const written = await client.patch(kind, metadata, [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      {
        op: 'test',
        path: '/metadata/finalizers',
        value: metadata.finalizers?.length ? metadata.finalizers : null,
      },
      { op: 'add', path: '/metadata/finalizers', value: wanted },
    ]);
    followWrite(object, written, (target, source) => {
      target.metadata.finalizers = source.metadata.finalizers;
    });
    metadata.finalizers = wanted;
    return written.metadata.uid === metadata.uid;
  };
  return retryingConflicts(write, async (error) => {
    if (!hasStatus(error, 404, 409, 422)) return false;
    const live = await client.find(kind, metadata);
    isGone = !live || live.metadata.uid !== metadata.uid;
    if (isGone) return true;
    if (sameJson(live?.metadata.finalizers, metadata.finalizers)) return false;
    metadata.finalizers = live?.metadata.finalizers;
    return true;
  });
}
