import { compile, type JSONSchema } from 'json-schema-to-typescript';
import { type Crd, type CrdVersion, isCrd } from '../controller/versions/crds.ts';
import { printable } from '../io/text.ts';
import { isRecord } from '../kube/json.ts';
import type { KubeObject } from '../kube/objects.ts';

const OBJECT_FIELDS = ['apiVersion', 'kind', 'metadata'];
const MARK = '// Written by "outboard import". Run it again when the CRDs change.';

export function isImportedModule(text: string): boolean {
  return text === '' || text.includes(MARK);
}

/** A TypeScript module with a kind for each CRD among `objects`, at `version` or else at the one that it stores. */
export async function kindsModule(objects: readonly KubeObject[], version?: string): Promise<string> {
  const crds = [...new Map(objects.filter(isCrd).map((crd) => [crd.metadata.name, checked(crd)])).values()];
  if (crds.length === 0) throw new Error('the input holds no CustomResourceDefinition');
  const parts = [`${MARK}\nimport { existingKind } from 'outboard';\n`];
  for (const crd of crds)
    parts.push(await declarationOf(crd, identifierOf(crd, crds), chooseVersion(crd, version)));
  return parts.join('\n');
}

function checked(crd: Crd): Crd {
  const { apiVersion, metadata, spec } = crd;
  const fail = (problem: string): never => {
    throw new Error(`CRD ${metadata.name}: ${problem}`);
  };
  if (apiVersion !== 'apiextensions.k8s.io/v1')
    fail(`it is ${apiVersion}, and only apiextensions.k8s.io/v1 is read`);
  const names = { group: spec?.group, 'names.kind': spec?.names?.kind, 'names.plural': spec?.names?.plural };
  for (const [field, value] of Object.entries(names))
    if (typeof value !== 'string' || !/^[a-z0-9][-.a-z0-9]*$/i.test(value))
      fail(`spec.${field} is missing or not valid`);
  if (spec.scope !== 'Namespaced' && spec.scope !== 'Cluster')
    fail('spec.scope must be Namespaced or Cluster');
  if (!Array.isArray(spec.versions) || !spec.versions.some((each) => each?.served))
    fail('it serves no version');
  return crd;
}

function chooseVersion({ metadata, spec }: Crd, wanted: string | undefined): CrdVersion {
  const served = spec.versions.filter((each) => each?.served);
  const chosen = wanted
    ? served.find(({ name }) => name === wanted)
    : (served.find(({ storage }) => storage) ?? served[0]);
  if (chosen) return chosen;
  throw new Error(
    `CRD ${metadata.name} does not serve ${wanted}; it serves ${served.map(({ name }) => name).join(', ')}`,
  );
}

/** The kind's name, with its group where two kinds share one. */
function identifierOf({ spec }: Crd, all: readonly Crd[]): string {
  const isShared = all.filter((other) => other.spec.names.kind === spec.names.kind).length > 1;
  const words = [spec.names.kind, ...(isShared ? [spec.group] : [])].flatMap((text) => text.split(/[-.]/));
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
}

async function declarationOf({ spec }: Crd, identifier: string, version: CrdVersion): Promise<string> {
  const { group, names, scope } = spec;
  const body = await compile(bodySchemaOf(version.schema?.openAPIV3Schema), 'Body', {
    bannerComment: '',
    style: { singleQuote: true, printWidth: 110 },
  });
  return `${body.replace(/^export (interface|type) Body\b/m, `export $1 ${identifier}Body`)}
export const ${identifier} = existingKind<${identifier}Body, '${names.kind}'>({
  apiVersion: '${group}/${String(version.name).replace(/[^-a-z0-9]/g, '')}',
  kind: '${names.kind}',
  plural: '${names.plural}',
  namespaced: ${scope === 'Namespaced'},
});
`;
}

function bodySchemaOf(root: unknown): JSONSchema {
  const { properties = {}, required, description } = jsonSchemaOf(root);
  const fields = Object.entries(properties).filter(([name]) => !OBJECT_FIELDS.includes(name));
  // A free-form root gets the usual two fields, since an index signature would not survive `existingKind`.
  const free = fields.length === 0 && isRecord(root) && root['x-kubernetes-preserve-unknown-fields'] === true;
  return {
    type: 'object',
    description,
    properties: Object.fromEntries(
      free
        ? [
            ['spec', {}],
            ['status', {}],
          ]
        : fields,
    ),
    required: Array.isArray(required) ? required.filter((name) => !OBJECT_FIELDS.includes(name)) : [],
    additionalProperties: false,
  };
}

/** Copies only what bears on a type. The generator would follow a `$ref` to any file or URL, and paste a `tsType` as code. */
function jsonSchemaOf(node: unknown): JSONSchema {
  if (!isRecord(node)) return {};
  const description =
    typeof node.description === 'string'
      ? printable(node.description.replace(/[\t\r]/g, ' ')).replaceAll('*/', '*\\/')
      : undefined;
  const shape = shapeOf(node);
  return { ...(node.nullable === true ? { anyOf: [shape, { type: 'null' }] } : shape), description };
}

function shapeOf(node: Record<string, unknown>): JSONSchema {
  const { type, properties, additionalProperties, required } = node;
  if (node['x-kubernetes-int-or-string']) return { type: ['integer', 'string'] };
  if (type === 'array') return { type, items: jsonSchemaOf(node.items) };
  if (type === 'string' || type === 'integer' || type === 'number' || type === 'boolean') {
    const values = Array.isArray(node.enum) ? node.enum.filter((value) => typeof value !== 'object') : [];
    return { type, ...(values.length > 0 && { enum: values }) };
  }
  if (type !== 'object') return {};
  const fields = Object.entries(isRecord(properties) ? properties : {});
  const isOpen = Boolean(
    node['x-kubernetes-preserve-unknown-fields'] ||
      node['x-kubernetes-embedded-resource'] ||
      additionalProperties,
  );
  return {
    type,
    properties: Object.fromEntries(fields.map(([name, field]) => [name, jsonSchemaOf(field)])),
    required: Array.isArray(required) ? required.map(String) : [],
    additionalProperties: isRecord(additionalProperties) ? jsonSchemaOf(additionalProperties) : isOpen,
  };
}
