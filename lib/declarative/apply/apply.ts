import type { Client } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject, Unstructured } from '../../kube/objects.ts';
import { GUEST_PREFIX, type OwnerMark, REPLACE_ANNOTATION } from '../ownership/marks.ts';
import { asGuest, type Sharing } from '../ownership/sharing.ts';
import type { Desired } from '../source/render.ts';
import { isJob } from './jobs.ts';
import { conflictsIn, immutableFields, listOf } from './rejection.ts';

export interface Applying {
  target: Client;
  fieldManager: string;
  sharing: Sharing;
  dryRun?: boolean;
}

/** Applies with force. If only a new object can have the wanted values, and that is allowed, it returns the fields at fault. */
export async function applyAsOwner(desired: Desired, applying: Applying): Promise<Unstructured | string[]> {
  const { target, fieldManager, dryRun } = applying;
  const { kind, object } = desired;
  try {
    return await target.apply(kind, object, { fieldManager, dryRun });
  } catch (error) {
    const fields = immutableFields(error, kind);
    if (fields.length === 0) throw error;
    if (!isJob(desired) && object.metadata.annotations?.[REPLACE_ANNOTATION] !== 'true') {
      throw new Error(
        `${listOf(fields)} cannot be changed (immutable); to delete the object and create it anew, annotate it in the layer with ${REPLACE_ANNOTATION}: "true"`,
      );
    }
    // The old object must not go for a new one that is invalid. The server validates before it sees that the name is taken.
    await target.create(kind, object, { fieldManager, dryRun: true }).catch((refusal) => {
      const isTaken = hasStatus(refusal, 409) || /already allocated|exceeded quota/.test(`${refusal}`);
      if (!isTaken) throw refusal;
    });
    return fields;
  }
}

/** Deletes an object and creates it anew. It returns nothing while a finalizer holds the old one. */
export async function replace(
  { kind, entry, object }: Desired,
  { target, fieldManager }: Applying,
): Promise<Unstructured | undefined> {
  await target.delete(kind, entry);
  return (await target.find(kind, entry)) ? undefined : target.apply(kind, object, { fieldManager });
}

/** Applies what the other owners do not dispute, or else returns the dispute. */
export async function applyAsGuest(
  { kind, object }: Desired,
  { live, host }: { live: KubeObject; host: OwnerMark },
  { target, fieldManager, sharing, dryRun }: Applying,
): Promise<Unstructured | string> {
  const draft = asGuest(object);
  draft.metadata.uid = live.metadata.uid;
  const options = { fieldManager: sharing.guestName, dryRun };
  try {
    return await target.apply(kind, draft, { ...options, force: false });
  } catch (error) {
    const conflicts = conflictsIn(error);
    if (conflicts.length === 0) throw error;
    const disputed = conflicts.filter(
      ({ manager }) => manager === fieldManager || manager.startsWith(GUEST_PREFIX),
    );
    // Anyone else's edit is drift.
    if (disputed.length === 0) return target.apply(kind, draft, options);
    const rivals = listOf(disputed.map(({ manager }) => sharing.ownerBehind(manager, live, host)));
    return `${rivals} wants another value for ${listOf(disputed.map(({ field }) => field))}`;
  }
}

/** Says who keeps undoing our repairs of an object. */
export async function describeRival(
  { kind, object }: Desired,
  live: KubeObject | undefined,
  target: Client,
  fieldManager: string,
): Promise<string> {
  if (!live) return 'something keeps deleting it or removing its labels';
  const conflicts = await target
    .apply(kind, asGuest(object), { fieldManager, force: false, dryRun: true })
    .then(() => [], conflictsIn);
  if (conflicts.length > 0) {
    const managers = listOf(conflicts.map(({ manager }) => `"${manager}"`));
    return `field manager ${managers} keeps changing ${listOf(conflicts.map(({ field }) => field))}`;
  }
  // Removing a field leaves no claim on it.
  const [latest] = (live.metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => manager !== fieldManager && subresource !== 'status')
    .sort((a, b) => Date.parse(b.time ?? '') - Date.parse(a.time ?? ''));
  return `something keeps removing its fields${latest ? `; its last other writer was field manager "${latest.manager}"` : ''}`;
}
