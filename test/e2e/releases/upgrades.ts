import { Pod } from 'outboard';
import { expect, test } from 'vitest';
import { until } from '../../support/until.ts';
import { configMap, job, namespaceNamed, widgets, workload } from '../manifest/harness.ts';
import {
  App,
  annotated,
  create,
  deployment,
  exists,
  kubectl,
  live,
  patch,
  program,
  service,
  world,
} from './harness.ts';

export function upgradeScenarios() {
  test('that the server refuses in part changes nothing, as its plan says, and the way to wait does not pass', async () => {
    const app = await App.create();
    const first = [
      configMap(app.at('kept'), { a: '1' }),
      configMap(app.at('old')),
      deployment(app.at('web')),
    ];
    await app.install(first);
    const before = await Promise.all(first.map(live));
    const { status } = await app.get();
    const wait = () =>
      program('servers', 'kubectl', [
        'wait',
        'manifest/app',
        '-n',
        app.namespace,
        '--for=condition=Ready',
        '--timeout=0',
      ]);
    expect((await wait()).code).toBe(0);

    const faulty = deployment(app.at('shop'), {
      ports: [{ name: 'much-too-long-a-name', containerPort: 80 }],
    });
    const second = [configMap(app.at('kept'), { a: '2' }), configMap(app.at('new')), faulty];
    expect(await app.plan(second)).toContain('reject Deployment shop');
    await app.set(second);
    // No run has seen the new spec yet.
    expect([(await app.get()).status.state, (await wait()).code]).toEqual(['Ready', 1]);
    expect(await app.reaches('Error')).toMatch(/shop failed: .*ports\[0\]\.name.*changed nothing$/s);
    expect(await Promise.all(first.map(live))).toEqual(before);
    expect([await exists(second[1]), (await app.get()).status.synced]).toEqual([false, status.synced]);
    await app.install(first);
  });

  test('is checked even in a namespace that it has yet to create', async () => {
    const app = await App.create();
    await app.install([configMap(app.at('old'))]);
    const fresh = namespaceNamed(`${app.namespace}-new`);
    const inside = (data) => configMap({ namespace: fresh.metadata.name, name: 'a' }, data);
    expect(await app.install([fresh, inside({ 'bad key': '' })], 'Error')).toContain('bad key');
    expect(await exists(fresh)).toBe(false);
    await app.install([fresh, inside({})]);
  });

  test('to a target namespace that is missing makes it, as its plan says, but not if it is refused', async () => {
    const app = await App.create();
    await app.install([configMap(app.at('old'))]);
    const namespace = `${app.namespace}-new`;
    const release = (data) => [configMap({ name: 'a' }, data)];
    expect(await app.plan(release({}), namespace)).toEqual(['create ConfigMap a', 'prune ConfigMap old']);
    expect(await app.install(release({ 'bad key': '' }), 'Error', { namespace })).toContain('bad key');
    expect(await exists(namespaceNamed(namespace))).toBe(false);
    await app.install(release({}), 'Ready', { namespace });
    expect(await exists(configMap({ namespace, name: 'a' }))).toBe(true);
  });

  test('that is refused does not make an expired Job run again', async () => {
    const app = await App.create();
    const brief = (image) => job(app.at('once'), { image }, { ttlSecondsAfterFinished: 0 });
    await app.install([brief('web:1')]);
    await until('it has expired', async () => !(await live(brief(''))));
    await app.reaches('Ready');
    const { annotations } = (await app.get()).metadata;
    await app.install([brief('')], 'Error');
    expect((await app.get()).metadata.annotations).toEqual(annotations);
  });

  test('is not refused for what it brings itself: a schema, an account and a priority class', async () => {
    const app = await App.create();
    const { crd, object } = widgets(app.namespace);
    const withSize = (type) => {
      const copy = structuredClone(crd);
      copy.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties: { size: { type } } } };
      return copy;
    };
    await app.install([withSize('integer')]);
    const name = app.namespace;
    const pod = (metadata, spec) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      spec: { containers: [{ name: 'a', image: 'web:1' }], ...spec },
    });
    const next = [
      withSize('string'),
      object(app.at('w'), { size: 'large' }),
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: app.at('runner') },
      { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name }, value: 1 },
      pod(app.at('a'), { serviceAccountName: 'runner' }),
      pod(app.at('b'), { priorityClassName: name }),
    ];
    await app.install(next);
    expect(await app.install([...next, object(app.at('x'), { size: 1 })], 'Error')).toContain(
      'changed nothing',
    );
  });

  test('prunes only once the new objects are ready, and names what it pruned', async () => {
    const app = await App.create();
    const old = configMap(app.at('settings-1'));
    await app.install([old]);
    await app.set([workload('StatefulSet', app.at('db'), { behaviour: 'hang' })]);
    expect(await app.reaches('Processing', '0 of 1 replicas are ready')).toContain(
      'outboard.dev/prune-first',
    );
    expect(await exists(old)).toBe(true);

    await world.cluster.client.patch(Pod, app.at('db-0'), { metadata: { annotations: null } });
    await app.reaches('Ready');
    expect(await exists(old)).toBe(false);
    expect(await app.events('Pruned')).toBe(`deleted ConfigMap ${app.namespace}/settings-1`);
    expect(world.logged).toContain(`deleted ConfigMap ${app.namespace}/settings-1`);
  });

  test('keeps what the pods of a paused Deployment still use', async () => {
    const app = await App.create();
    const release = (name, paused) => [
      configMap(app.at(name)),
      deployment(app.at('web'), { envFrom: [{ configMapRef: { name } }] }, { paused }),
    ];
    const [old] = release('settings-1', false);
    await app.install(release('settings-1', false));
    expect(await app.install(release('settings-2', true))).toContain(
      'stay until the new ones have rolled out',
    );
    expect(await exists(old)).toBe(true);
    await app.install(release('settings-2', false));
    expect(await exists(old)).toBe(false);
  });

  test('says when the last release holds its node port, and prunes first by annotation, but only for a valid one', async () => {
    const app = await App.create();
    const door = (name) =>
      service(app.at(name), { type: 'NodePort', ports: [{ port: 80, nodePort: 30_017 }] });
    await app.install([door('old')]);
    expect(await app.install([door('new')], 'Error')).toMatch(/already allocated.*outboard.dev\/prune-first/);
    const metadata = { annotations: { 'outboard.dev/prune-first': 'true' } };
    await app.install([door('new'), configMap(app.at('a'), { 'bad key': '' })], 'Error', { metadata });
    expect(await exists(door('old'))).toBe(true);
    await app.install([door('new')], 'Ready', { metadata });
    expect([await exists(door('old')), await exists(door('new'))]).toEqual([false, true]);
  });

  test("keeps the file's labels, and warns of an object that it holds twice", async () => {
    const app = await App.create();
    const labels = { 'app.kubernetes.io/part-of': 'shop', 'app.kubernetes.io/component': 'metrics' };
    const first = configMap({ ...app.at('a'), labels }, { a: 'first' });
    const warning = `ConfigMap ${app.namespace}/a is in the release more than once`;
    expect(await app.install([first, configMap(app.at('a'))])).toContain(warning);
    expect(await live(first)).toMatchObject({ metadata: { labels }, data: { a: 'first' } });
    expect(await app.events('Remark')).toContain(warning);
  });

  test("keeps the label by which a role is aggregated, and leaves the sum's rules to Kubernetes", async () => {
    const app = await App.create();
    const labels = { 'app.kubernetes.io/part-of': app.namespace };
    const role = (name, metadata, fields) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `${app.namespace}-${name}`, ...metadata },
      ...fields,
    });
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    const sum = role(
      'sum',
      {},
      { aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] }, rules: [] },
    );
    await app.install([sum, role('part', { labels }, { rules })]);
    await until('the rules are aggregated', async () => (await live(sum)).rules?.length);
    await app.reaches('Ready');
    expect((await live(sum)).rules).toEqual(rules);
  });

  test('does not wait for what is not meant to roll out or bind by itself, and otherwise says why it waits', async () => {
    const app = await App.create();
    const name = app.namespace;
    const claim = (storageClassName) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: app.at(storageClassName),
      spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    });
    const idle = [
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'StorageClass',
        metadata: { name },
        provisioner: 'example.com/disk',
        volumeBindingMode: 'WaitForFirstConsumer',
      },
      claim(name),
      deployment(app.at('paused'), {}, { paused: true }),
      job(app.at('suspended'), {}, { suspend: true }),
      annotated(workload('StatefulSet', app.at('db'), { behaviour: 'hang' }), {
        'outboard.dev/skip-readiness': 'true',
      }),
    ];
    await app.install(idle);
    await app.set([...idle, claim('absent')]);
    await app.reaches('Processing', 'it is not bound: there is no StorageClass absent');
    await patch(claim(name), { metadata: { annotations: { 'volume.kubernetes.io/selected-node': 'a' } } });
    await app.reaches('Processing', 'example.com/disk has made no volume for it');
  });

  test('that is suspended says so, and not that the last release is Ready', async () => {
    const app = await App.create();
    await app.install([configMap(app.at('a'))]);
    await kubectl([
      'label',
      'manifest/app',
      '-n',
      app.namespace,
      'operator.kyma-project.io/skip-reconciliation=true',
    ]);
    await app.reaches('Warning', 'suspended');
    expect((await app.get()).status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status: 'False', reason: 'Suspended' }),
    );
  });

  test('over objects that someone else made is all or nothing too', async () => {
    const app = await App.create();
    const theirs = await create(configMap(app.at('theirs'), { a: '1' }));
    await app.install(
      [configMap(app.at('theirs'), { a: '2' }), configMap(app.at('b'), { 'bad key': '' })],
      'Error',
    );
    await app.uninstall();
    expect(await live(theirs)).toEqual(theirs);
  });
}
