import { hash } from 'node:crypto';
import type { Change } from '../formats/cause.ts';
import type { ManagedFieldsEntry, ObjectMeta } from '../kube/objects.ts';
import type { Part } from './fingerprint.ts';

// Metadata does not say what a write changed or who made it. This infers both.

const DIGEST_WIDTH = 3;
/** An entry older than this was not made by the write that a watch has just reported. */
const JUST_NOW_MS = 10_000;

const CHANGE_OF_PART: [Part, Change][] = [
  ['labels', 'labels'],
  ['annotations', 'annotations'],
  ['ownerReferences', 'owners'],
  ['finalizers', 'finalizers'],
];

export function changeOf(metadata: ObjectMeta, parts: readonly Part[]): Change {
  if (parts.includes('identity')) return metadata.deletionTimestamp ? 'deleting' : 'created';
  const hasGeneration = metadata.generation !== undefined;
  if (hasGeneration && parts.includes('generation')) return 'spec';
  const [, change] = CHANGE_OF_PART.find(([part]) => parts.includes(part)) ?? [];
  return change ?? (hasGeneration ? 'status' : 'content');
}

/** What `managerOf` needs to know of an object at its next change. */
export function digestOfManagers({ managedFields = [] }: ObjectMeta): string {
  return managedFields.map(digestOf).join('');
}

/** A write stamps its manager's entry with the time, in whole seconds. In a tie, an entry that changed wins. */
export function managerOf(
  { managedFields = [] }: ObjectMeta,
  change: Change,
  digestBefore: string,
  now: number,
): string | undefined {
  if (change === 'deleting' || change === 'deleted') return undefined;
  const possible = managedFields.filter(
    ({ subresource }) => change === 'content' || (subresource === 'status') === (change === 'status'),
  );
  const newest = Math.max(...possible.map(timeOf));
  const latest = possible.filter((entry) => timeOf(entry) === newest);
  const known: string[] = digestBefore.match(new RegExp(`.{${DIGEST_WIDTH}}`, 'g')) ?? [];
  const changed = latest.filter((entry) => !known.includes(digestOf(entry)));
  const suspects = changed.length > 0 ? changed : now - newest < JUST_NOW_MS ? latest : [];
  const managers = new Set(suspects.map(({ manager }) => manager));
  return managers.size === 1 ? suspects[0]?.manager : undefined;
}

/** When the object last changed, as far as its metadata shows, in epoch milliseconds. */
export function lastChangedAt(metadata: ObjectMeta, countsStatus: boolean): number {
  const { creationTimestamp, deletionTimestamp, managedFields = [] } = metadata;
  const entries = managedFields.filter(({ subresource }) => countsStatus || subresource !== 'status');
  return Math.max(...[...entries, { time: creationTimestamp }, { time: deletionTimestamp }].map(timeOf));
}

function timeOf({ time }: ManagedFieldsEntry): number {
  return time ? Date.parse(time) : 0;
}

function digestOf(entry: ManagedFieldsEntry): string {
  return hash('sha256', JSON.stringify(entry), 'base64url').slice(0, DIGEST_WIDTH);
}
