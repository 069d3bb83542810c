import { type ObjectOf, TerminalError, z } from 'outboard';
import type { ArtifactSource } from 'outboard/declarative';
import { imageSpec, type Manifest } from './kind.ts';

const text = z.string().min(1).optional();
const targetFields = [
  'group',
  'version',
  'kind',
  'name',
  'namespace',
  'labelSelector',
  'annotationSelector',
] as const;

const anySource = imageSpec.extend({
  intervalSeconds: z.int().min(5).optional(),
  path: text,
  namespace: z
    .string()
    .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'not the name of a namespace')
    .optional(),
  patches: z
    .array(
      z.strictObject({
        patch: z.string(),
        target: z.partialRecord(z.enum(targetFields), z.string()).optional(),
      }),
    )
    .optional(),
});

const valuesReference = z.strictObject({
  kind: z.enum(['ConfigMap', 'Secret']),
  name: z.string().regex(/^[a-z0-9][-a-z0-9.]*$/, 'not the name of an object'),
  valuesKey: text,
  targetPath: text,
  optional: z.boolean().optional(),
});

// Ignoring a misspelt field would install a chart without its values. Kyma's own types may have fields of Kyma's.
const sourceSpec = z.discriminatedUnion('type', [
  anySource.extend({ type: z.enum(['oci-ref', 'oci-dir']).transform(() => undefined) }),
  anySource.extend({ type: z.literal('kustomize') }).strict(),
  anySource
    .extend({
      type: z.literal('helm-chart'),
      releaseName: text,
      values: z.record(z.string(), z.unknown()).optional(),
      valuesFrom: z.array(valuesReference).optional(),
    })
    .strict(),
]);

/** The artifact that a Manifest names. */
export function sourceOf({ metadata, spec }: ObjectOf<typeof Manifest>): ArtifactSource {
  const { data, error } = sourceSpec.safeParse(spec?.install.source ?? {});
  if (!data) {
    const { path = [], message } = error.issues[0] ?? {};
    throw new TerminalError(
      path[0] === 'type'
        ? `could not determine render mode for ${metadata.namespace}/${metadata.name}: render mode is invalid; set spec.install.source.type to oci-ref, helm-chart or kustomize`
        : `${['spec.install.source', ...path].join('.')}: ${message}`,
    );
  }

  const { repo, name, credSecretSelector, ...settings } = data;
  const join = (...parts: string[]): string => [repo.replace(/\/$/, ''), ...parts].filter(Boolean).join('/');
  // By default, creating a Manifest must not give the use of another namespace's credentials.
  const configured = process.env.OUTBOARD_PULL_SECRET_NAMESPACE || metadata.namespace;
  const namespace = configured === '*' ? undefined : configured;
  return {
    ...settings,
    repository: join(name),
    // Where Kyma keeps a module's blobs.
    fallbackRepository: data.type || !name ? undefined : join('component-descriptors', name),
    pullSecrets: credSecretSelector ? { selector: credSecretSelector, namespace } : undefined,
  };
}

/** The names of the ConfigMaps or Secrets that a Manifest takes values from. */
export function valuesNamedBy({ spec }: Partial<ObjectOf<typeof Manifest>>, kind: string): string[] {
  const references = z.array(valuesReference).safeParse(spec?.install.source.valuesFrom).data ?? [];
  return references.filter((reference) => reference.kind === kind).map(({ name }) => name);
}
