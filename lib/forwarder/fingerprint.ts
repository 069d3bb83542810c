import { hash } from 'node:crypto';
import type { Predicate } from '../formats/routes.ts';
import type { ObjectMeta } from '../kube/objects.ts';

/** A short digest of each part of an object's metadata, in one flat string. */
export type Fingerprint = string;

const WIDTH = 8;
const PARTS = [
  'identity',
  'any',
  'generation',
  'labels',
  'annotations',
  'ownerReferences',
  'finalizers',
] as const;
const ABSENT = '-'.repeat(WIDTH);

export const FINGERPRINT_LENGTH = WIDTH * PARTS.length;

export function fingerprintOf(metadata: ObjectMeta): Fingerprint {
  const values: Record<(typeof PARTS)[number], unknown> = {
    // Only the UID tells a recreated object from the one before it.
    identity: [metadata.uid, metadata.deletionTimestamp],
    any: metadata.resourceVersion,
    generation: metadata.generation ?? metadata.resourceVersion,
    labels: metadata.labels,
    annotations: metadata.annotations,
    ownerReferences: metadata.ownerReferences,
    finalizers: metadata.finalizers,
  };
  const digest = (value: unknown): string =>
    value === undefined ? ABSENT : hash('sha256', JSON.stringify(value), 'base64url').slice(0, WIDTH);
  return PARTS.map((part) => digest(values[part])).join('');
}

export type Part = (typeof PARTS)[number];

export function changesBetween(before: Fingerprint | undefined, after: Fingerprint | undefined): Part[] {
  if (before === undefined || after === undefined) return ['identity'];
  const part = (text: string, index: number): string => text.slice(index * WIDTH, (index + 1) * WIDTH);
  return PARTS.filter((_name, index) => part(before, index) !== part(after, index));
}

export function passes(when: readonly Predicate[], changes: readonly Part[]): boolean {
  return changes.some((change) => change === 'identity' || when.includes(change));
}
