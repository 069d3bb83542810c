import type { JsonPatchOperation } from '../../kube/client.ts';
import { isRecord, sameJson } from '../../kube/json.ts';

/** The JSON patch from one value to another. An array that differs is replaced whole. */
export function jsonPatch(before: unknown, after: unknown, path = ''): JsonPatchOperation[] {
  if (sameJson(before, after)) return [];
  if (after === undefined) return [{ op: 'remove', path }];
  if (before === undefined) return [{ op: 'add', path, value: after }];
  if (!isRecord(before) || !isRecord(after)) return [{ op: 'replace', path, value: after }];
  const [from, to] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...from.keys(), ...to.keys()])].flatMap((key) =>
    jsonPatch(from.get(key), to.get(key), `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`),
  );
}
