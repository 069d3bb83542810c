import {
  allow,
  ConfigMap,
  type Context,
  type Controller,
  defineController,
  type ObjectOf,
  ready,
  Secret,
  Service,
} from 'outboard';
import { expectTypeOf } from 'vitest';
import { Mouse } from './imported.ts';
import { Site, Zone } from './kinds.ts';

declare function helper(site: ObjectOf<typeof Site>, context: Context<ObjectOf<typeof Site>>): Promise<void>;

declare function withDefaults(site: ObjectOf<typeof Site>): ObjectOf<typeof Site>;

const site = defineController({
  name: 'site',
  for: Site,
  children: [ConfigMap, Service],
  references: [{ kind: Secret, names: ({ spec }) => spec.tls?.secret }],
  async reconcile(object, context) {
    const { applyChild, setStatus } = context;
    expectTypeOf(object.metadata.uid).toEqualTypeOf<string>();
    expectTypeOf(object.metadata.namespace).toEqualTypeOf<string>();
    await helper(object, context);

    const child = await applyChild(ConfigMap, { metadata: { name: 'a' }, data: { a: 'b' } });
    expectTypeOf(child.data).toEqualTypeOf<Record<string, string> | undefined>();
    // @ts-expect-error: Secret is not among the children
    await applyChild(Secret, { metadata: { name: 'a' } });
    // @ts-expect-error: a ConfigMap holds text
    await applyChild(ConfigMap, { metadata: { name: 'a' }, data: { a: 1 } });

    await setStatus({ url: undefined }, ready('Fine'));
    // @ts-expect-error: the status has no such field
    await setStatus({ uri: 'a' });
  },
});

defineController({
  name: 'childless',
  for: Site,
  // @ts-expect-error: the spec has no such field
  references: [{ kind: Secret, names: ({ spec }) => spec.secret }],
  async reconcile(_site, { applyChild }) {
    // @ts-expect-error: it declares no children
    await applyChild(ConfigMap, { metadata: { name: 'a' } });
  },
});

const several = defineController({
  name: 'several',
  for: [Site, Zone, Mouse],
  mutate: (object) => (object.kind === 'Site' ? withDefaults(object) : undefined),
  validate: (object, { old }) => [
    object.kind === 'Zone' && old?.kind === 'Zone' && old.spec.domain !== object.spec.domain && 'it is fixed',
    // @ts-expect-error: only a Site has a host
    object.spec.host,
  ],
  async reconcile(object) {
    // @ts-expect-error: only a Site has a host
    object.spec.host;
    if (object.kind === 'Site') expectTypeOf(object.spec.host).toEqualTypeOf<string>();
    else if (object.kind === 'Zone') expectTypeOf(object.spec.domain).toEqualTypeOf<string>();
    else expectTypeOf(object.spec.colour).toEqualTypeOf<'white' | 'brown'>();
  },
});

// A type argument turns inference off, and must not make every child an undeclared one.
const explicit = defineController<typeof Site>({
  name: 'explicit',
  for: Site,
  children: [ConfigMap],
  async reconcile(_site, { applyChild }) {
    await applyChild(ConfigMap, { metadata: { name: 'a' } });
  },
});

export const all: Controller[] = [site, several, explicit];

// @ts-expect-error: a reconcile returns a Result or nothing
defineController({ name: 'returns', for: Site, reconcile: async () => 30 });

declare const computed: string[];
allow(Secret, ['get', 'list', 'bind']);
allow(Secret, computed);
// @ts-expect-error: a verb is misspelt
allow(Secret, ['get', 'lsit']);
