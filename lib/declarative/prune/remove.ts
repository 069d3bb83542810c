import pLimit from 'p-limit';
import { SYSTEM_NAMESPACE } from '../../formats/watch-list.ts';
import { retryingConflicts } from '../../kube/conflicts.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Kind, KubeObject, Unstructured } from '../../kube/objects.ts';
import { isOutage, listOf, stableMessage } from '../apply/rejection.ts';
import { MANAGED, type OwnerMark } from '../ownership/marks.ts';
import { type Sharing, sharingOf } from '../ownership/sharing.ts';
import { CONCURRENCY, type Run, together } from '../run.ts';
import { describeEntry, isNamespace, servedKind } from '../state/inventory.ts';
import type { Entry } from '../state/status.ts';

export interface Removal {
  /** The entries that must stay in the inventory. */
  left: Entry[];
  /** Objects that were deleted and still exist. */
  waiting: string[];
  errors: string[];
  isOutOfTime: boolean;
}

/** What becomes of an object that its owner no longer wants. */
export type Fate = 'deleted' | 'spared' | 'left to its host' | { heir: OwnerMark };

/** An operator and what it runs on, which must outlive the objects that it may have to finalize. */
const SECOND_WAVE = new Set(
  `CustomResourceDefinition Namespace ServiceAccount Role ClusterRole RoleBinding ClusterRoleBinding Service
   Deployment StatefulSet PersistentVolumeClaim PersistentVolume`.split(/\s+/),
);
const PERMANENT_NAMESPACES = new Set([
  'kyma-system',
  'default',
  'kube-system',
  'kube-public',
  'kube-node-lease',
  SYSTEM_NAMESPACE,
]);

export async function fateOf(
  entry: Entry,
  live: KubeObject,
  sharing: Sharing,
  fieldManager: string,
): Promise<Fate> {
  if (await sharing.hostOf(live, { recheck: true })) return 'left to its host';
  const heir = await sharing.heirOf(live);
  if (heir) return { heir };
  // The inventory is written ahead, so it may name someone's object that our apply never reached.
  const { labels = {}, managedFields = [] } = live.metadata;
  const isOurs =
    sharing.isOwnerOf(live) ||
    Object.entries(MANAGED).every(([name, value]) => labels[name] === value) ||
    managedFields.some(({ manager }) => manager === fieldManager);
  return isOurs && !(isNamespace(entry) && PERMANENT_NAMESPACES.has(entry.name)) ? 'deleted' : 'spared';
}

/** Removes objects in two waves. The second starts only when the first is gone. */
export async function removeAll(run: Run, entries: readonly Entry[]): Promise<Removal> {
  const sharing = sharingOf(run);
  const { target, signal, count } = run.context;
  const limit = pLimit(CONCURRENCY);
  const kinds = new Map<string, ReturnType<typeof servedKind>>();
  const gone = new Set<Entry>();
  const removal = { waiting: [] as string[], errors: [] as string[], isOutOfTime: false };

  const remove = async (entry: Entry): Promise<void> => {
    removal.isOutOfTime ||= Date.now() > run.stopAt && gone.size > 0;
    if (removal.isOutOfTime) return;
    try {
      const type = `${entry.group}/${entry.version}/${entry.kind}`;
      if (!kinds.has(type)) kinds.set(type, servedKind(target, entry, signal));
      const kind = await kinds.get(type);
      // With no namespace, the entry is of an earlier kind of that name, which had another scope.
      const lingering =
        kind && (entry.namespace || !kind.namespaced) && (await removeOne(run, kind, entry, sharing));
      if (!lingering) gone.add(entry);
      else removal.waiting.push(describeLingering(entry, lingering));
    } catch (error) {
      if (isOutage(error) || signal.aborted) throw error;
      removal.errors.push(`delete for ${describeEntry(entry)} failed: ${stableMessage(error)}`);
    }
  };

  for (const isSecond of [false, true]) {
    const wave = entries.filter(({ kind }) => SECOND_WAVE.has(kind) === isSecond);
    await together(wave.map((entry) => limit(remove, entry)));
    if (!wave.every((entry) => gone.has(entry))) break;
  }
  if (gone.size > 0) count('ObjectsRemoved', gone.size);
  return { ...removal, left: entries.filter((entry) => !gone.has(entry)) };
}

export function describeLingering(entry: Entry, { metadata: { finalizers } }: KubeObject): string {
  return describeEntry(entry) + (finalizers?.length ? ` (finalizers: ${listOf(finalizers)})` : '');
}

/** Returns the object if it is still there and still ours to wait for. */
async function removeOne(
  run: Run,
  kind: Kind<Unstructured>,
  entry: Entry,
  sharing: Sharing,
): Promise<KubeObject | undefined> {
  const { target } = run.context;
  // The owner's own namespace cannot go before the owner has.
  const awaitsOwner =
    isNamespace(entry) && entry.name === run.owner.metadata.namespace && (await holdsOwner(run));
  let live: KubeObject | undefined;
  const attempt = async (): Promise<KubeObject | undefined> => {
    live = await target.find(kind, entry);
    if (!live) return undefined;
    const fate = await fateOf(entry, live, sharing, run.settings.fieldManager);
    const { uid, resourceVersion, deletionTimestamp } = live.metadata;
    if (fate === 'left to its host') await sharing.leave(kind, live);
    else if (typeof fate === 'object') await sharing.handOver(kind, live, fate.heir);
    if (fate !== 'deleted') return undefined;
    // The version shows that no guest has signed it since we looked.
    if (!deletionTimestamp) await target.delete(kind, entry, { preconditions: { uid, resourceVersion } });
    const after = deletionTimestamp ? live : await target.find(kind, entry);
    return after?.metadata.uid === uid && !awaitsOwner ? after : undefined;
  };
  const hasChanged = (error: unknown): boolean => hasStatus(error, 404, 409);
  return retryingConflicts(attempt, hasChanged).catch((error) =>
    hasChanged(error) ? live : Promise.reject(error),
  );
}

/** A kubeconfig may lead back to the owner's own cluster, by any address. */
async function holdsOwner({ owner, context: { client, target, kind } }: Run): Promise<boolean> {
  if (target === client) return true;
  const found = await target
    .find(kind, owner.metadata)
    .catch((error) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
  return found?.metadata.uid === owner.metadata.uid;
}
