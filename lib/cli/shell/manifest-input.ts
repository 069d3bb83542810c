import { createReadStream } from 'node:fs';
import { MAX_LAYER_BYTES } from '../../declarative/source/input/limits.ts';
import { parseObjects } from '../../declarative/source/source.ts';
import { readCapped } from '../../io/streams.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Unstructured } from '../../kube/objects.ts';
import { UsageError } from './command.ts';

export const MANIFEST_FLAGS = {
  name: { type: 'string', value: 'NAME', help: "the Manifest's name" },
  namespace: {
    type: 'string',
    short: 'n',
    value: 'NAME',
    help: "the Manifest's namespace (default: default)",
  },
} as const;

const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const READ_FAILURES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder; join its files, with a "---" line between them',
};

export function manifestName({ name, namespace = 'default' }: { name?: string; namespace?: string }): {
  name: string;
  namespace: string;
} {
  if (!name) throw new UsageError('--name is missing');
  if (name.length > 253 || !name.split('.').every((part) => LABEL.test(part)))
    throw new UsageError(`--name takes lower-case letters, digits, "-" and ".", not "${name}"`);
  if (namespace.length > 63 || !LABEL.test(namespace))
    throw new UsageError(`--namespace takes lower-case letters, digits and "-", not "${namespace}"`);
  return { name, namespace };
}

/** Reads a file, or standard input for `-`. */
export async function readManifestFile(file: string): Promise<Buffer> {
  try {
    return await readCapped(file === '-' ? process.stdin : createReadStream(file), MAX_LAYER_BYTES, 'it');
  } catch (error) {
    throw new Error(
      `cannot read ${file}: ${READ_FAILURES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`,
    );
  }
}

/** The objects that the controller would find. */
export function objectsIn(file: string, content: Buffer): Promise<Unstructured[]> {
  return parseObjects(content).catch((error) => {
    throw new Error(`${file}: ${messageOf(error)}`);
  });
}
