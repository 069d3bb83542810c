import { cloneJson } from '../../kube/json.ts';
import { type Unstructured, versionOf } from '../../kube/objects.ts';
import type { KindDefinition, StandardStatus } from '../kinds/kind.ts';
import type { VersionDefinition } from './versions.ts';

/** Converts an object to another version of its kind, by way of the stored one. */
export function convertObject(
  definition: KindDefinition,
  object: Unstructured,
  apiVersion: string,
): Unstructured {
  if (object.apiVersion === apiVersion) return object;
  const stored = step(definition, object, versionNamed(definition, object.apiVersion).toStored);
  return { ...step(definition, stored, versionNamed(definition, apiVersion).fromStored), apiVersion };
}

function versionNamed(definition: KindDefinition, apiVersion: string): VersionDefinition {
  const version =
    apiVersion === definition.apiVersion ? {} : definition.versions?.[versionOf({ apiVersion })];
  if (version) return version;
  throw new Error(`${definition.kind} has no version ${apiVersion}; keep it until its objects are migrated`);
}

function step(
  { standardStatus = true }: KindDefinition,
  object: Unstructured,
  convert: VersionDefinition['toStored'],
): Unstructured {
  if (!convert) return object;
  const { metadata } = object;
  const { spec, status, annotations } = convert(cloneJson({ spec: undefined, ...object }));
  const { conditions, observedGeneration } = (standardStatus && (object.status as StandardStatus)) || {};
  return cloneJson({
    ...object,
    ...(annotations && {
      metadata: { ...metadata, annotations: { ...metadata.annotations, ...annotations } },
    }),
    spec: spec ?? object.spec,
    status: object.status && status ? { conditions, observedGeneration, ...status } : object.status,
  }) as Unstructured;
}
