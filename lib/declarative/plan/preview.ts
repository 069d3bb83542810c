import pLimit from 'p-limit';
import type { Client } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { groupKind, type KubeObject, qualifiedName, type Unstructured } from '../../kube/objects.ts';
import { type Applying, applyAsGuest, applyAsOwner } from '../apply/apply.ts';
import { isJob, jobDigest } from '../apply/jobs.ts';
import { isOutage, listOf, stableMessage } from '../apply/rejection.ts';
import type { Settings } from '../options.ts';
import { markOf } from '../ownership/marks.ts';
import { Sharing } from '../ownership/sharing.ts';
import { fateOf } from '../prune/remove.ts';
import { CONCURRENCY } from '../run.ts';
import { type Desired, render } from '../source/render.ts';
import {
  definitionName,
  isDefinition,
  isNamespace,
  leftOver,
  servedKind,
  usesOf,
} from '../state/inventory.ts';
import { notesOf } from '../state/memo.ts';
import type { Entry, Owner } from '../state/status.ts';
import { type FieldChange, fieldChanges } from './field-changes.ts';

interface Effect {
  /** `keep`: it leaves the layer but is not deleted. `reject`: the upgrade would fail on it. */
  action: 'create' | 'change' | 'replace' | 'unchanged' | 'prune' | 'keep' | 'conflict' | 'reject';
  reason?: string;
  changes?: FieldChange[];
}

export type Prediction = Entry & Effect;

export interface Previewing {
  owner: Owner;
  /** The id of the owner's cluster. */
  cluster: string;
  client: Client;
  target: Client;
  settings: Pick<Settings, 'namespace' | 'fieldManager' | 'labels' | 'transforms' | 'defaultResource'>;
}

/** What installing these objects in place of the owner's layer would do, by server-side dry run. */
export async function preview(
  objects: readonly Unstructured[],
  previewing: Previewing,
): Promise<Prediction[]> {
  const { owner, cluster, client, target, settings } = previewing;
  const { fieldManager } = settings;
  const mark = markOf(cluster, owner);
  const sharing = new Sharing(mark, client, target);
  const rendered = await render(objects, { owner, mark, target, settings });
  const uses = await usesOf(
    rendered,
    settings.defaultResource?.(owner),
    target === client ? owner : undefined,
  );
  const { stale, kept } = leftOver(owner.status?.synced ?? [], rendered, uses);
  const { desired, unmapped } = rendered;
  const namespaces = new Set(
    desired.filter(({ entry }) => isNamespace(entry)).map(({ entry }) => entry.name),
  );
  const definitions = new Set(
    desired.filter(({ entry }) => isDefinition(entry)).map(({ entry }) => entry.name),
  );
  const { jobs } = notesOf(owner);

  const applying = async (each: Desired): Promise<Effect> => {
    const live = await target.find(each.kind, each.entry);
    if (!live && isJob(each) && jobs?.[qualifiedName(each.entry)]?.digest === jobDigest(each, previewing))
      return { action: 'unchanged' };
    try {
      return await effectOf(each, live, { target, fieldManager, sharing, dryRun: true });
    } catch (error) {
      // A dry run creates no namespace and no CRD for the next one to build on.
      const hasNewSchema = definitions.has(definitionName(each.kind));
      if (hasStatus(error, 404) && (hasNewSchema || namespaces.has(each.entry.namespace)))
        return { action: 'create' };
      if (!hasNewSchema || isOutage(error)) throw error;
      return {
        action: 'reject',
        reason: `${stableMessage(error)} (by its CRD as installed, not as in this file)`,
      };
    }
  };
  const pruning = async (entry: Entry): Promise<Effect> => {
    const kind = await servedKind(target, entry);
    const live = kind && (await target.find(kind, entry));
    if (!live) return { action: 'prune', reason: 'it is gone already' };
    const fate = await fateOf(entry, live, sharing, fieldManager);
    if (fate === 'deleted') return { action: 'prune' };
    return {
      action: 'keep',
      reason: fate === 'spared' ? 'it is not ours to delete' : 'another owner has it too',
    };
  };

  const limit = pLimit(CONCURRENCY);
  const predict = (entry: Entry, work: () => Promise<Effect>): Promise<Prediction> =>
    limit(work).then(
      (effect) => ({ ...entry, ...effect }),
      (error) =>
        isOutage(error)
          ? Promise.reject(error)
          : { ...entry, action: 'reject', reason: stableMessage(error) },
    );
  return Promise.all([
    ...desired.map((each) => predict(each.entry, () => applying(each))),
    ...unmapped.map(({ entry, cause }): Prediction => ({ ...entry, action: 'reject', reason: cause })),
    ...stale.map((entry) => predict(entry, () => pruning(entry))),
    ...kept.map((entry): Prediction => ({ ...entry, action: 'keep', reason: 'it may still be needed' })),
  ]);
}

async function effectOf(desired: Desired, live: KubeObject | undefined, applying: Applying): Promise<Effect> {
  const host = live && (await applying.sharing.hostOf(live));
  const result = await (live && host
    ? applyAsGuest(desired, { live, host }, applying)
    : applyAsOwner(desired, applying));
  if (typeof result === 'string') return { action: 'conflict', reason: result };
  if (Array.isArray(result)) return { action: 'replace', reason: `${listOf(result)} is immutable` };
  if (!live) return { action: 'create' };
  const changes = fieldChanges(live, result, { hideValues: groupKind(desired.kind) === 'Secret' });
  return changes.length > 0 ? { action: 'change', changes } : { action: 'unchanged' };
}
