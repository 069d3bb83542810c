import {
  builtinSchema,
  type Client,
  ConfigMap,
  defineKind,
  existingKind,
  Job,
  Namespace,
  type ObjectOf,
  z,
} from 'outboard';
import { expectTypeOf } from 'vitest';
import { Mouse } from './imported.ts';

declare const client: Client;
const metadata = { namespace: 'default', name: 'it' };

export const Site = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Site',
  spec: z.object({
    host: z.string(),
    replicas: z.int().default(1),
    tls: z.object({ secret: z.string(), strict: z.boolean() }).optional(),
  }),
  status: z.object({ url: z.string().optional() }),
});
export const Zone = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Zone',
  namespaced: false,
  spec: z.object({ domain: z.string(), job: builtinSchema('JobTemplateSpec') }),
});

// A default is optional when written and present when read.
await client.create(Site, { metadata, spec: { host: 'a' } });
const site = await client.get(Site, metadata);
expectTypeOf(site.spec.replicas).toEqualTypeOf<number>();
// @ts-expect-error: a required field is missing
await client.create(Site, { metadata, spec: {} });
// @ts-expect-error: a field is misspelt
await client.create(Site, { metadata, spec: { host: 'a', replica: 2 } });

// What was read has a UID, and a namespace if its kind has one.
const zone = await client.get(Zone, metadata);
expectTypeOf(site.metadata.uid).toEqualTypeOf<string>();
expectTypeOf(site.metadata.namespace).toEqualTypeOf<string>();
expectTypeOf(zone.metadata.namespace).toEqualTypeOf<string | undefined>();
for (const each of await client.list(ConfigMap))
  expectTypeOf(each.metadata.namespace).toEqualTypeOf<string>();
expectTypeOf((await client.get(Namespace, metadata)).metadata.namespace).toEqualTypeOf<string | undefined>();
// @ts-expect-error: it may not exist
(await client.find(Site, metadata)).spec;

// An object that a test makes up needs none of that.
export const madeUp: ObjectOf<typeof Site> = {
  apiVersion: '',
  kind: '',
  metadata: { name: 'it' },
  spec: { host: 'a', replicas: 1 },
};

// Only a create may leave the name to the server.
await client.create(Job, {
  metadata: { namespace: 'default', generateName: 'run-' },
  spec: zone.spec.job.spec,
});
// @ts-expect-error: it has neither a name nor a prefix
await client.create(Job, { metadata: { namespace: 'default' } });
// @ts-expect-error: an apply needs a name
await client.apply(Job, { metadata: { namespace: 'default', generateName: 'run-' } });

// An apply takes any part of the object or of its status.
await client.apply(Site, { metadata, spec: { tls: { strict: true } } });
await client.apply(Site, { metadata, status: { url: 'https://a' } }, { subresource: 'status' });
// @ts-expect-error: a part still has its types
await client.apply(Site, { metadata, spec: { tls: { strict: 'yes' } } });
// @ts-expect-error: the status has no such field
await client.apply(Site, { metadata, status: { uri: 'https://a' } }, { subresource: 'status' });

// An embedded type is the built-in one.
expectTypeOf(zone.spec.job.spec?.template.spec?.containers[0]?.image).toEqualTypeOf<string | undefined>();
// @ts-expect-error: there is no such type
builtinSchema('JobTemplate');

// Other projects' kinds, by hand and from `outboard import`.
const Issuer = existingKind<{ spec: { acme: string } }>({ apiVersion: 'example.com/v1', kind: 'Issuer' });
expectTypeOf((await client.get(Issuer, metadata)).spec.acme).toEqualTypeOf<string>();
const { spec } = await client.get(Mouse, metadata);
expectTypeOf(spec.colour).toEqualTypeOf<'white' | 'brown'>();
expectTypeOf(spec.port).toEqualTypeOf<number | string | undefined>();
expectTypeOf(spec.owner).toEqualTypeOf<string | null | undefined>();
expectTypeOf(spec.litters).toEqualTypeOf<number[] | undefined>();
await client.create(Mouse, {
  metadata,
  spec: { colour: 'white', weights: { a: 1 }, extra: { any: ['thing'] } },
});
// @ts-expect-error: its colour is required
await client.create(Mouse, { metadata, spec: {} });
