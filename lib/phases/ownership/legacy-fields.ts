import type { KubeObject, ManagedFieldsEntry } from '../../kube/objects.ts';
import { FIELD_MANAGER } from '../api/names.ts';

type FieldSet = Record<string, unknown>;

// The misspelling is package-operator's.
const LEGACY_MANAGERS = [FIELD_MANAGER, 'package-operator-manager', 'remote-phase-manger'];

function isLegacy({ manager = '', operation, subresource }: ManagedFieldsEntry): boolean {
  return operation === 'Update' && !subresource && LEGACY_MANAGERS.includes(manager);
}

function isApplied({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return operation === 'Apply' && !subresource && manager === FIELD_MANAGER;
}

/**
 * An object's `managedFields` with what early releases of package-operator wrote moved to the apply entry,
 * so that an apply can prune it. Undefined if there is nothing to move.
 */
export function foldLegacyFields({ metadata }: KubeObject): ManagedFieldsEntry[] | undefined {
  const entries = metadata.managedFields ?? [];
  const legacy = entries.filter(isLegacy);
  const base = entries.find(isApplied) ?? legacy[0];
  if (!base || legacy.length === 0) return undefined;
  // Paths of one version mean nothing in another.
  const fieldsV1 = legacy
    .filter(({ apiVersion }) => apiVersion === base.apiVersion)
    .reduce((fields, entry) => union(fields, entry.fieldsV1 ?? {}), base.fieldsV1 ?? {});
  const others = entries.filter((entry) => !isLegacy(entry) && !isApplied(entry));
  return [...others, { ...base, manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 }];
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [key, theirs] of Object.entries(b) as [string, FieldSet][]) {
    const ours = a[key] as FieldSet | undefined;
    // A member with no children is `{}`; one with children says that it is a member by the child ".".
    const becomesParent = ours && isLeaf(ours) !== isLeaf(theirs);
    merged[key] = ours ? { ...union(ours, theirs), ...(becomesParent && { '.': {} }) } : theirs;
  }
  return merged;
}

function isLeaf(fields: FieldSet): boolean {
  return Object.keys(fields).length === 0;
}
