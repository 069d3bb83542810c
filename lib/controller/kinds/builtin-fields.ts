import { createRequire } from 'node:module';

type Schema = Record<string, unknown>;

interface Attribute {
  baseName: string;
  type: string;
  format: string;
}

const FREE_FORM = { 'x-kubernetes-preserve-unknown-fields': true };
/** The models call a quantity a string, but `cpu: 1` and `cpu: 0.5` are valid, and a CRD has no union for all three. */
const QUANTITY_FIELDS = new Set([
  'limits',
  'requests',
  'overhead',
  'hard',
  'capacity',
  'sizeLimit',
  'divisor',
]);
const TEMPLATE_METADATA = new Set([
  'name',
  'generateName',
  'namespace',
  'labels',
  'annotations',
  'finalizers',
]);

/** The structural schema of a built-in type, from the official client's models. */
export function builtinFields(name: string): Schema {
  return schemaOfModel(`V1${name}`, []);
}

function schemaOfModel(model: string, within: string[]): Schema {
  if (within.includes(model)) return FREE_FORM;
  const fields = attributesOf(model).filter(
    ({ baseName }) => model !== 'V1ObjectMeta' || TEMPLATE_METADATA.has(baseName),
  );
  const properties = fields.map((field) => [field.baseName, schemaOf(field, [...within, model])]);
  return { type: 'object', properties: Object.fromEntries(properties) };
}

function schemaOf(attribute: Attribute, within: string[]): Schema {
  const { baseName, type, format } = attribute;
  const [, item] = /^Array<(.+)>$/.exec(type) ?? [];
  if (item) return { type: 'array', items: schemaOf({ ...attribute, type: item }, within) };
  const [, value] = /^\{ \[key: string\]: (.+); \}$/.exec(type) ?? [];
  if (value) return { type: 'object', additionalProperties: schemaOf({ ...attribute, type: value }, within) };
  switch (type) {
    case 'string':
      return QUANTITY_FIELDS.has(baseName) ? FREE_FORM : { type };
    case 'number':
      return format === 'double' ? { type } : { type: 'integer', ...(format && { format }) };
    case 'boolean':
      return { type };
    case 'Date':
    case 'V1MicroTime':
      return { type: 'string', format: 'date-time' };
    case 'IntOrString':
      return { 'x-kubernetes-int-or-string': true };
    case 'any':
    case 'object':
      return FREE_FORM;
    default:
      return schemaOfModel(type, within);
  }
}

function attributesOf(model: string): Attribute[] {
  try {
    // One model's file, since the package's index is slow to load.
    return createRequire(import.meta.url)(`@kubernetes/client-node/dist/gen/models/${model}.js`)[model]
      .attributeTypeMap;
  } catch (cause) {
    throw new Error(`"${model.replace(/^V1/, '')}" is not a built-in type`, { cause });
  }
}
