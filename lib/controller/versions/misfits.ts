import { isRecord } from '../../kube/json.ts';
import type { KubeObject } from '../../kube/objects.ts';

/** The parts of a CRD's schema that say what shape a value has. */
export interface CrdSchema {
  type?: string;
  format?: string;
  nullable?: boolean;
  enum?: unknown[];
  default?: unknown;
  required?: string[];
  properties?: Record<string, CrdSchema>;
  additionalProperties?: CrdSchema;
  items?: CrdSchema;
  [keyword: string]: unknown;
}

export interface Misfit {
  /** From the object's root. A number is an index. */
  path: (string | number)[];
  problem: 'is required' | 'has the wrong type' | 'is not an allowed value' | 'would be dropped';
  value?: unknown;
}

/**
 * Where an object does not have its schema's shape. Bounds, patterns and CEL rules are left out, since the
 * API server lets a stored value that breaks those stay as it is.
 */
export function misfitsOf(schema: CrdSchema, object: KubeObject): Misfit[] {
  return [...misfitsIn(schema, { ...object, metadata: {} }, [])];
}

/** It names the field and never quotes the value. */
export function describeMisfit({ path, problem }: Misfit): string {
  return `${path.join('.')} ${problem}`;
}

function* misfitsIn(schema: CrdSchema, value: unknown, path: Misfit['path']): Generator<Misfit> {
  if (value === null || value === undefined || !schema.type) return;
  if (!hasType(value, schema.type)) yield { path, problem: 'has the wrong type' };
  else if (schema.enum && !schema.enum.includes(value)) yield { path, problem: 'is not an allowed value' };
  else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* misfitsIn(schema.items ?? {}, item, [...path, index]);
  } else if (schema.type === 'object') yield* misfitsInFields(schema, value as Record<string, unknown>, path);
}

function* misfitsInFields(
  schema: CrdSchema,
  fields: Record<string, unknown>,
  path: Misfit['path'],
): Generator<Misfit> {
  const { properties = {}, required = [], additionalProperties } = schema;
  for (const name of required) {
    if (fields[name] === undefined && properties[name]?.default === undefined)
      yield { path: [...path, name], problem: 'is required' };
  }
  for (const [name, value] of Object.entries(fields)) {
    const field = Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    if (field) yield* misfitsIn(field, value, [...path, name]);
    else if (value !== undefined && !schema['x-kubernetes-preserve-unknown-fields'])
      yield { path: [...path, name], problem: 'would be dropped', value };
  }
}

function hasType(value: unknown, type: string): boolean {
  // `parseJson` keeps an int64 as raw JSON.
  if (isRecord(value) && 'rawJSON' in value && !Object.getPrototypeOf(value))
    return type === 'integer' || type === 'number';
  if (type === 'integer') return Number.isInteger(value);
  return (Array.isArray(value) ? 'array' : typeof value) === type;
}
