import { expect, test } from 'vitest';
import { cluster, Shard, scene } from './harness.ts';

export function routeScenarios() {
  const label = (metadata, shard) =>
    cluster.client.patch(Shard, metadata, { metadata: { labels: { shard } } });
  const inEast = async () => {
    const made = await scene();
    await made.client.create(Shard, { metadata: { ...made.metadata, labels: { shard: 'east' } }, spec: {} });
    await cluster.settled();
    const before = made.calls().length;
    return { ...made, since: () => [...new Set(made.calls().slice(before))] };
  };

  test('a relabelled object passes to the other controller, with the finalizer that they share', async () => {
    const { client, metadata, since } = await inEast();
    await label(metadata, 'west');
    await cluster.settled();
    await cluster.reconcile(Shard, metadata);
    expect((await client.get(Shard, metadata)).metadata.finalizers).toEqual(['example.com/shared']);
    await client.delete(Shard, metadata);
    await cluster.settled();
    expect(since()).toEqual(['west reconciles', 'west finalizes']);
    expect(await client.find(Shard, metadata)).toBeUndefined();
  });

  test('an object that no controller selects any more is left as it came', async () => {
    const { client, metadata, since } = await inEast();
    await label(metadata, null);
    await cluster.settled();
    const { finalizers, labels } = (await client.get(Shard, metadata)).metadata;
    expect([finalizers, labels, since()]).toEqual([undefined, undefined, []]);
  });

  test('an object that leaves the selector while it is being deleted is still finalized', async () => {
    const { client, metadata, since } = await inEast();
    await client.delete(Shard, metadata);
    await label(metadata, null);
    await cluster.settled();
    expect(since()).toEqual(['east finalizes']);
    expect(await client.find(Shard, metadata)).toBeUndefined();
  });

  test('an object that left the selector with no event is released', async () => {
    const { client, metadata } = await scene();
    const held = { labels: { 'finalizer.outboard.dev/east': '' }, finalizers: ['example.com/shared'] };
    await client.create(Shard, { metadata: { ...metadata, ...held }, spec: {} });
    await cluster.settled();
    expect((await client.get(Shard, metadata)).metadata.finalizers).toBeUndefined();
  });
}
