import { isUtf8 } from 'node:buffer';
import { isRecord } from '../../../kube/json.ts';
import type { Unstructured } from '../../../kube/objects.ts';
import { documentsOf } from './documents.ts';
import { LayerError, MAX_OBJECTS } from './limits.ts';
import { unpack } from './unpack.ts';

const REPLACEMENT = '\uFFFD';

/** The objects of a blob, in order, as `kubectl apply -f` reads them. Throws a `LayerError`. */
export async function parseLayer(blob: Buffer): Promise<Unstructured[]> {
  const { text, isDamaged } = decode(await unpack(blob));
  const objects: Unstructured[] = [];

  const collect = (value: unknown, place: () => string): void => {
    const fail: (problem: string) => never = (problem) => {
      throw new LayerError(`${place()}: ${problem}`);
    };
    if (!isRecord(value)) fail('it is not a mapping, so it cannot be a Kubernetes object');
    const items = itemsOf(value);
    if (items) {
      let number = 0;
      for (const item of items) {
        number++;
        collect(item, () => `${place()}, item ${number}`);
      }
      return;
    }
    const problem = problemOf(value);
    if (problem) fail(problem);
    if (isDamaged && JSON.stringify(value).includes(REPLACEMENT))
      fail('it holds text that is not UTF-8; save the file as UTF-8');
    if (objects.push(value as Unstructured) > MAX_OBJECTS)
      fail('the layer is over the limit of 10,000 objects');
  };

  for (const { value, place } of documentsOf(text)) if (value !== null) collect(value, place);
  return objects;
}

function decode(bytes: Buffer): { text: string; isDamaged: boolean } {
  const mark = bytes.toString('hex', 0, 2);
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes('\0'))
    throw new LayerError('the layer is not text: use UTF-8, or UTF-16 with a byte-order mark');
  // kubectl ends the last line too, which shows in a block scalar.
  return {
    text: text.endsWith('\n') ? text : `${text}\n`,
    isDamaged: encoding === 'utf-8' && !isUtf8(bytes),
  };
}

/** The members of a list. Those of a typed list, such as a `RoleList`, may leave their type to it. */
function itemsOf({ apiVersion, kind, items }: Record<string, unknown>): Iterable<unknown> | undefined {
  if (typeof kind !== 'string') return undefined;
  if (!Array.isArray(items)) return items === null && kind.endsWith('List') ? [] : undefined;
  const type = { apiVersion, kind: kind.replace(/List$/, '') };
  return items
    .values()
    .map((item) => (isRecord(item) && !item.kind && !item.apiVersion ? { ...item, ...type } : item));
}

function problemOf({ apiVersion, kind, metadata }: Record<string, unknown>): string | undefined {
  if (!kind) return 'it has no kind';
  if (typeof kind !== 'string' || !/^[A-Za-z][-A-Za-z0-9]{0,62}$/.test(kind))
    return 'its kind is not a valid one';
  if (!apiVersion) return `the ${kind} has no apiVersion`;
  if (
    typeof apiVersion !== 'string' ||
    !/^([a-z0-9][-a-z0-9.]{0,252}\/)?[a-z][-a-z0-9]{0,62}$/.test(apiVersion)
  )
    return `the apiVersion of the ${kind} must look like v1 or apps/v1`;
  if (!isRecord(metadata) || (metadata.name ?? '') === '') return `the ${kind} has no metadata.name`;
  for (const field of ['name', 'namespace']) {
    const value = metadata[field] ?? '';
    if (typeof value !== 'string') return `metadata.${field} of the ${kind} is not text; put it in quotes`;
    if (/^\.\.?$|[/%]/.test(value) || value.length > 253 || !value.isWellFormed())
      return `metadata.${field} of the ${kind} is not a valid name`;
  }
  const malformed = ['labels', 'annotations'].find((field) => !isRecord(metadata[field] ?? {}));
  return malformed && `metadata.${malformed} of ${kind} ${metadata.name} is not a mapping`;
}
