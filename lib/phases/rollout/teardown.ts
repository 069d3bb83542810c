import { retryingConflicts, unchanged } from '../../kube/conflicts.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject, Unstructured } from '../../kube/objects.ts';
import { CACHED_FINALIZER } from '../api/names.ts';
import { isAmong, referenceTo } from '../api/references.ts';
import type { Phase, PhaseObject } from '../api/schemas.ts';
import { release } from '../ownership/observers.ts';
import type { PhaseOwner } from '../ownership/owner.ts';
import { blaming, isRefusal, PreflightError } from '../status/errors.ts';
import { type Located, locate } from './locate.ts';

/** False for an owner that never applied anything, or that was deleted with `--cascade=orphan`. */
export function needsTeardown({ metadata: { finalizers = [] } }: KubeObject): boolean {
  return finalizers.includes(CACHED_FINALIZER) && !finalizers.includes('orphan');
}

/**
 * Deletes the objects that the owner controls and lets go of the others. Returns false while one is still
 * going; its deletion will wake the owner. Throws `PreflightError` if the API server refuses.
 */
export async function teardownPhase(owner: PhaseOwner, phase: Phase): Promise<boolean> {
  const { objects = [], externalObjects = [] } = phase;
  let isDone = true;
  for (const [index, entry] of [...objects, ...externalObjects].entries()) {
    const located = await locateIfReachable(owner, phase.name, entry);
    if (!located) continue;
    const isManaged = index < objects.length;
    const isGone = await blaming(phase.name, located.object, () =>
      retryingConflicts(() => letGo(owner, located, isManaged)),
    );
    isDone &&= isGone;
  }
  return isDone;
}

/** Whether a teardown would delete this object now. One that cannot be read counts as controlled. */
export async function stillControls(owner: PhaseOwner, object: Unstructured): Promise<boolean> {
  const located = await locateIfReachable(owner, '', { object });
  try {
    const live = located && (await owner.client.find(located.kind, located.object.metadata));
    return live !== undefined && owner.controls(live);
  } catch (error) {
    if (isRefusal(error)) return true;
    throw error;
  }
}

async function letGo(owner: PhaseOwner, entry: Located, isManaged: boolean): Promise<boolean> {
  const { kind } = entry;
  const live = await read(owner, entry);
  if (!live) return true;
  if (!owner.controls(live)) {
    await release(owner, kind, live).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    return true;
  }
  // An object may be external to one phase and managed by another, which will delete it.
  if (!isManaged) return true;

  await owner.watch([kind]);
  if (live.metadata.deletionTimestamp) return false;
  await owner.client.delete(kind, live.metadata, { preconditions: unchanged(live) });
  return (await read(owner, entry))?.metadata.uid !== live.metadata.uid;
}

async function read(owner: PhaseOwner, { kind, object }: Located): Promise<Unstructured | undefined> {
  try {
    return await owner.client.find(kind, object.metadata);
  } catch (error) {
    // An owner that was never allowed to apply an object must still be able to go.
    const wasApplied = isAmong(owner.object.status?.controllerOf)(referenceTo(object));
    if (hasStatus(error, 403, 405) && !wasApplied) return undefined;
    throw error;
  }
}

async function locateIfReachable(
  owner: PhaseOwner,
  phase: string,
  entry: PhaseObject,
): Promise<Located | undefined> {
  try {
    return await locate(owner, phase, entry);
  } catch (error) {
    if (error instanceof PreflightError) return undefined;
    throw error;
  }
}
