import type { Client } from '../../kube/client.ts';
import { hasStatus, UnknownKindError } from '../../kube/errors.ts';
import {
  groupOf,
  type Kind,
  type KubeObject,
  qualifiedName,
  type TypeMeta,
  type Unstructured,
  versionOf,
} from '../../kube/objects.ts';
import { groupVersionPath } from '../../kube/paths.ts';
import type { Rendered } from '../source/render.ts';
import type { Entry } from './status.ts';

export function entryOf(object: KubeObject): Entry {
  const { namespace = '', name } = object.metadata;
  return { group: groupOf(object), version: versionOf(object), kind: object.kind, namespace, name };
}

export function typeOf({ group, version, kind }: Entry): TypeMeta {
  return { apiVersion: group ? `${group}/${version}` : version, kind };
}

/** An object's identity, which its API version is no part of. */
export function idOf({ group, kind, namespace, name }: Entry): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

export function describeEntry(entry: Entry): string {
  return `${entry.kind} ${qualifiedName(entry)}`;
}

export function isNamespace({ group, kind }: Entry): boolean {
  return group === '' && kind === 'Namespace';
}

export function isDefinition({ group, kind }: Entry): boolean {
  return group === 'apiextensions.k8s.io' && kind === 'CustomResourceDefinition';
}

/** The name of the CRD that would define a kind. */
export function definitionName(kind: Kind<KubeObject, unknown>): string {
  return `${kind.plural}.${groupOf(kind)}`;
}

/** The Namespaces and CRDs that something outside the layer needs. */
export interface Uses {
  namespaces: (string | undefined)[];
  definitions: string[];
}

/** `resident` is the owner, if it lives in the target. */
export async function usesOf(
  { kindOf }: Rendered,
  resource: KubeObject | undefined,
  resident: KubeObject | undefined,
): Promise<Uses> {
  const kind = resource && (await kindOf(resource).catch(() => undefined));
  return {
    namespaces: [resource?.metadata?.namespace, resident?.metadata.namespace],
    definitions: kind ? [definitionName(kind)] : [],
  };
}

/**
 * Sorts the entries that a layer no longer has. The `kept` ones stay listed until a later upgrade or the
 * deletion, because deleting them now could destroy something that is still wanted.
 */
export function leftOver(
  synced: readonly Entry[],
  { desired, unmapped }: Rendered,
  inUse: Uses,
): { stale: Entry[]; kept: Entry[] } {
  const wanted = new Set(desired.map(({ id }) => id));
  const namespaces = new Set([...inUse.namespaces, ...desired.map(({ entry }) => entry.namespace)]);
  const definitions = new Set([...inUse.definitions, ...desired.map(({ kind }) => definitionName(kind))]);
  // Kinds have moved between groups and remained the same objects, as Ingress did.
  const inAnyGroup = (entry: Entry): string => idOf({ ...entry, group: '' });
  const moved = new Set(desired.map(({ entry }) => inAnyGroup(entry)));

  const isKept = (entry: Entry): boolean =>
    // An object of an unknown kind may be an old one with a typing mistake.
    unmapped.length > 0 ||
    moved.has(inAnyGroup(entry)) ||
    (isNamespace(entry) && namespaces.has(entry.name)) ||
    (isDefinition(entry) && definitions.has(entry.name));
  const rest = synced.filter((entry) => !wanted.has(idOf(entry)));
  return { stale: rest.filter((entry) => !isKept(entry)), kept: rest.filter(isKept) };
}

/** Where an entry's kind is served today, in any version. Nothing means that its objects are gone. */
export async function servedKind(
  client: Client,
  entry: Entry,
  signal?: AbortSignal,
): Promise<Kind<Unstructured> | undefined> {
  const inVersion = async (version: string): Promise<Kind<Unstructured> | undefined> => {
    try {
      const kind = await client.kindOf(typeOf({ ...entry, version }));
      // Discovery may come from a cache, and a 404 from a version that is gone would pass for a missing object.
      await client
        .listMetadata(kind, { namespace: entry.namespace, fieldSelector: 'metadata.name=-' })
        .catch((error) => {
          if (!hasStatus(error, 403, 405)) throw error;
        });
      return kind;
    } catch (error) {
      if (error instanceof UnknownKindError || hasStatus(error, 404)) return undefined;
      throw error;
    }
  };
  const recorded = await inVersion(entry.version);
  if (recorded || !entry.group) return recorded;

  const path = groupVersionPath(`${entry.group}/v1`).replace(/\/v1$/, '');
  const group = await client.connection.send({ method: 'GET', path, signal }).catch((error) => {
    if (hasStatus(error, 404)) return '{}';
    throw error;
  });
  const { versions = [] }: { versions?: { version: string }[] } = JSON.parse(group);
  for (const { version } of versions) {
    const kind = await inVersion(version);
    if (kind) return kind;
  }
  return undefined;
}
