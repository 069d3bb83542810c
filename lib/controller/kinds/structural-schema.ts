import { z } from 'zod';
import { builtinFields } from './builtin-fields.ts';
import { BUILTIN_MARK } from './builtin-schema.ts';

export type OpenApiSchema = Record<string, unknown>;

interface JsonSchema extends OpenApiSchema {
  type?: string;
  enum?: unknown[];
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  items?: JsonSchema;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  required?: string[];
}

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
const REFUSAL = 'x-outboard-refusal';
const KEPT = new Set(
  `type description default enum format nullable pattern required minimum maximum exclusiveMinimum
   exclusiveMaximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties`.split(
    /\s+/,
  ),
);
const NOT_JSON = new Set(
  'bigint date map set symbol undefined void nan function promise file custom never'.split(' '),
);

/** Turns a zod schema into one that a CRD accepts, or says which field stands in the way. */
export function structuralSchema(schema: z.ZodType, path: string): OpenApiSchema {
  const converted = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const refusal = refusalOf(zodSchema._zod.def);
      if (refusal) jsonSchema[REFUSAL] = refusal;
    },
  });
  return convert(converted as JsonSchema, path);
}

function refusalOf(def: z.core.$ZodTypeDef): string | undefined {
  if (NOT_JSON.has(def.type))
    return `z.${def.type}() has no JSON form; use a string, number, boolean, array or object`;
  if (def.type === 'pipe' || def.type === 'transform' || def.type === 'catch') {
    return 'the API server cannot run a transform; convert the value in reconcile';
  }
  if (def.type === 'default' || def.type === 'prefault') {
    const { innerType, defaultValue } = def as z.core.$ZodDefaultDef;
    if (!z.safeParse(innerType, defaultValue).success) return 'its default does not fit its schema';
  }
  if (def.type === 'tuple') return 'a CRD has no tuples; use an array or an object';
  if (def.checks?.some((check) => ['custom', 'overwrite'].includes(check._zod.def.check))) {
    return 'the API server cannot run a refinement; use withRules() and a CEL rule';
  }
  return undefined;
}

function convert(node: JsonSchema, path: string): OpenApiSchema {
  const fail = (problem: string): never => {
    throw new Error(`${path}: ${problem}`);
  };
  if (node[REFUSAL]) fail(String(node[REFUSAL]));
  if (node.$ref) fail('a CRD cannot hold a recursive schema; use z.unknown() where it recurs');
  if (node.allOf) fail('a CRD cannot hold an intersection or two patterns; use extend() or one pattern');
  if (typeof node.pattern === 'string' && /\(\?<?[=!]|\\[1-9]/.test(node.pattern)) {
    // zod's own formats come with such patterns, and the API server checks those formats itself.
    if (!node.format) fail('the API server has no lookaround or backreference in patterns');
    node = { ...node, pattern: undefined };
  }

  const kept = Object.entries(node).filter(
    ([key, value]) => value !== undefined && (KEPT.has(key) || key.startsWith('x-kubernetes-')),
  );
  const result: OpenApiSchema = Object.fromEntries(kept);
  if (result.minimum === Number.MIN_SAFE_INTEGER) delete result.minimum;
  if (result.maximum === Number.MAX_SAFE_INTEGER) delete result.maximum;

  if (node[BUILTIN_MARK]) return { ...builtinFields(String(node[BUILTIN_MARK])), ...result };
  const choices = node.anyOf ?? node.oneOf;
  if (choices) return { ...convertUnion(choices, fail), ...result };
  if (!node.type) return { ...result, [PRESERVE]: true };
  if (node.items) result.items = convert(node.items, `${path}[]`);
  if (node.type === 'object') Object.assign(result, convertFields(node, path, fail));
  return result;
}

function convertFields(node: JsonSchema, path: string, fail: (problem: string) => never): OpenApiSchema {
  const fields = Object.entries(node.properties ?? {});
  const result: OpenApiSchema = {};
  if (fields.length > 0) {
    result.properties = Object.fromEntries(
      fields.map(([name, field]) => [name, convert(field, `${path}.${name}`)]),
    );
  }
  const rest = node.additionalProperties;
  if (!rest) return result;
  if (rest === true || Object.keys(rest).length === 0) return { ...result, [PRESERVE]: true };
  if (fields.length > 0) fail('a CRD cannot mix named fields with a typed catchall; use a nested z.record()');
  return { additionalProperties: convert(rest, `${path}.*`) };
}

function convertUnion(choices: JsonSchema[], fail: (problem: string) => never): OpenApiSchema {
  const types = [...new Set(choices.map(({ type }) => type))].sort().join();
  if (types === 'integer,string') return { 'x-kubernetes-int-or-string': true };
  if (!types.includes(',') && choices.every((choice) => choice.enum)) {
    return { type: types, enum: choices.flatMap((choice) => choice.enum) };
  }
  return fail('a CRD has no unions but literals and integer-or-string; use optional fields and withRules()');
}
