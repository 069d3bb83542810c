import { findCondition } from 'outboard';
import { startTestCluster, type TestCluster } from 'outboard/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Manifest as DefinedManifest } from '../../functions/manifest/kind.ts';
import controller, { ManifestSet } from '../../functions/manifestset/controller.ts';
import { Manifest } from '../../functions/manifestset/member.ts';
import { crdOf } from '../../lib/controller/kinds/crd.ts';
import { installObjects } from '../../lib/local/cluster/install.ts';
import { Preview } from '../../lib/preview/index.ts';

// The hub is the first wave and `edge` the second. The tests report as the manifest controller would.
let hub: TestCluster;
beforeAll(async () => {
  hub = await startTestCluster({
    controllers: [controller],
    objects: [crdOf(DefinedManifest)],
    others: ['edge'],
  });
  await installObjects(hub.other('edge').client, [crdOf(DefinedManifest)]);
  await hub.setLabels('local', { addon: 'yes', stage: 'canary' });
}, 300_000);
afterAll(() => hub?.stop());

const SET = { name: 'addon' };
const KEY = { namespace: 'default', name: 'addon' };

async function release(version, more = {}) {
  const install = { name: 'for-{{ cluster.id }}', source: {} };
  await hub.client.apply(ManifestSet, {
    metadata: SET,
    spec: {
      clusterSelector: { matchLabels: { addon: 'yes' } },
      waves: [{ selector: { matchLabels: { stage: 'canary' } } }],
      template: { spec: { remote: false, version, install } },
      ...more,
    },
  });
  await hub.settled();
}
const manifestIn = (id) => hub.other(id).client.find(Manifest, KEY);
const given = () => Promise.all(['local', 'edge'].map(async (id) => (await manifestIn(id))?.spec.version));
async function report(id, state) {
  const { generation: observedGeneration } = (await manifestIn(id)).metadata;
  const [status, lastTransitionTime] = [state === 'Ready' ? 'True' : 'False', '2026-01-01T00:00:00Z'];
  const conditions = [
    {
      type: 'Ready',
      status,
      reason: state,
      message: `it says ${state}`,
      observedGeneration,
      lastTransitionTime,
    },
  ];
  await hub
    .other(id)
    .client.patch(Manifest, KEY, { status: { state, conditions } }, { subresource: 'status' });
  await hub.settled();
}
async function summary() {
  const set = await hub.client.get(ManifestSet, SET);
  const clusters = set.status.clusters.map(({ id, state, version }) => `${id} ${state} ${version}`);
  return [findCondition(set, 'Ready').reason, ...clusters];
}

test('a cluster that comes while a bad release is stopped gets the last good one', async () => {
  await release('1');
  await report('local', 'Ready');
  await release('2');
  // The status of version 1 is still on the Manifest.
  expect(await summary()).toEqual(['Progressing', 'local Progressing 1']);
  await report('local', 'Error');

  await hub.setLabels('edge', { addon: 'yes' });
  await hub.settled();
  await report('edge', 'Ready');

  expect(await given()).toEqual(['2', '1']);
  expect((await manifestIn('edge')).spec.install).toMatchObject({ name: 'for-edge' });
  expect(await summary()).toEqual(['WaveFailed', 'local Failed 1', 'edge Ready 1']);
});

test('a wave waits for the one before, which fails at its deadline and may still recover', async () => {
  await release('3', { progressDeadlineSeconds: 90 });
  await hub.advance(120);
  expect([await given(), (await summary())[0]]).toEqual([['3', '1'], 'WaveFailed']);

  await report('local', 'Ready');
  expect(await given()).toEqual(['3', '3']);
  await report('edge', 'Ready');
  expect(await summary()).toEqual(['RolledOut', 'local Ready 3', 'edge Ready 3']);
});

test('a template that the API server refuses fails its wave, however many may be unreachable', async () => {
  await release('3', {
    waves: [{ selector: { matchLabels: { stage: 'canary' } }, maxUnreachable: 1 }],
    template: { spec: { remote: false, version: 'typo', instal: {} } },
  });
  expect(await summary()).toEqual(['WaveFailed', 'local Failed 3', 'edge Ready 3']);
  await release('3');
});

test('a selector that is malformed is reported, and prunes nothing', async () => {
  const clusterSelector = { matchExpressions: [{ key: 'addon', operator: 'In' }] };
  await release('3', { clusterSelector, prune: true });
  expect([await given(), (await summary())[0]]).toEqual([['3', '3'], 'InvalidSelector']);
  await release('3');
});

test('a Manifest that is deleted in another cluster comes back', async () => {
  await hub.other('edge').client.delete(Manifest, KEY);
  await hub.settled();
  expect(await given()).toEqual(['3', '3']);
});

test('a preview shows a write to another cluster, makes none, and fails where it cannot look', async () => {
  const clusters = [
    { id: 'local', labels: { addon: 'yes', stage: 'canary' } },
    { id: 'edge', labels: { addon: 'yes' } },
  ];
  const connect = async (id) => hub.other(id).client.connection;
  const previewer = (options) => new Preview({ controller, cluster: 'local', clusters, connect, ...options });
  const [key] = await previewer({}).keys();
  const preview = async (options) => (await previewer(options).run(key)).run;
  await hub.other('edge').client.delete(Manifest, KEY);

  expect((await preview({})).changes).toContainEqual(
    expect.objectContaining({ verb: 'create', ...KEY, cluster: 'edge' }),
  );
  expect(await given()).toEqual(['3', undefined]);
  const onlyHub = (id) => (id === 'local' ? connect(id) : Promise.reject(new Error('no context')));
  expect((await preview({ connect: onlyHub })).error).toBe(
    'the preview cannot reach cluster edge: no context',
  );
  expect((await preview({ clusters: undefined })).error).toContain('pass --stack');
  expect(await previewer({ cluster: 'edge' }).absence()).toBe('it does not run in cluster edge');
  await hub.settled();
});

test('a ManifestSet in another cluster than the hub is not run', async () => {
  const { client } = hub.other('edge');
  await client.create(ManifestSet, {
    metadata: { name: 'rogue' },
    spec: { clusterSelector: {}, template: { spec: {} } },
  });
  await hub.settled();
  expect((await client.get(ManifestSet, { name: 'rogue' })).status).toBeUndefined();
});

test('a cluster that stops matching keeps its Manifest until the set prunes and can reach it', async () => {
  await hub.setLabels('edge', {});
  await hub.settled();
  expect([await given(), (await summary())[2]]).toEqual([['3', '3'], 'edge Unselected 3']);

  hub.setReachable('edge', false);
  await release('3', { prune: true });
  await hub.client.delete(ManifestSet, SET);
  await hub.advance(60);
  expect([await given(), await summary()]).toEqual([
    [undefined, '3'],
    ['Removing', 'edge Unreachable 3'],
  ]);

  hub.setReachable('edge', true);
  await hub.advance(60);
  expect([await given(), await hub.client.find(ManifestSet, SET)]).toEqual([
    [undefined, undefined],
    undefined,
  ]);
});

test("someone else's Manifest of the same name is neither changed nor deleted", async () => {
  await hub.client.create(Manifest, {
    metadata: KEY,
    spec: { remote: false, version: 'theirs', install: { name: 'a', source: {} } },
  });
  await release('4', { prune: true });
  expect((await summary())[0]).toBe('WaveFailed');
  await hub.client.delete(ManifestSet, SET);
  await hub.settled();
  expect(await given()).toEqual(['theirs', undefined]);
});
