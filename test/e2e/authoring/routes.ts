import { Secret } from 'outboard';
import { expect, test } from 'vitest';
import { watchesOf } from '../../../lib/controller/references.ts';
import { cluster, Reader, reader, requestsDuring, Shard, scene } from './harness.ts';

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

  const annotations = { 'example.com/read': '' };
  const readers = async (secretsByName) => {
    const made = await scene();
    const { client, namespace, calls } = made;
    for (const [name, secrets] of Object.entries(secretsByName))
      await client.create(Reader, { metadata: { namespace, name, annotations }, spec: { secrets } });
    await cluster.settled();
    const wokenBy = async (change) => {
      const before = calls().length;
      await change;
      await cluster.settled();
      return calls().slice(before).sort();
    };
    const touch = (name) =>
      client.apply(Secret, { metadata: { namespace, name }, stringData: { at: `${Math.random()}` } });
    return { ...made, wokenBy, touch };
  };

  test('a referred object wakes exactly its users when it comes, changes and goes', async () => {
    const { client, namespace, wokenBy, touch } = await readers({
      a: ['x'],
      b: ['x', 'y', 'no/name\n'],
      c: [],
    });
    expect(await wokenBy(touch('x'))).toEqual(['a', 'b']);
    expect(await wokenBy(touch('x'))).toEqual(['a', 'b']);
    expect(await wokenBy(touch('y'))).toEqual(['b']);

    await wokenBy(client.patch(Reader, { namespace, name: 'a' }, { spec: { secrets: ['y'] } }));
    expect(await wokenBy(client.delete(Secret, { namespace, name: 'x' }))).toEqual(['b']);
    await wokenBy(client.delete(Reader, { namespace, name: 'b' }));
    expect(await wokenBy(touch('y'))).toEqual(['a']);
  });

  test('20 unrelated Secrets cost no request', async () => {
    const { touch } = await readers({ a: ['x'] });
    await Promise.all(Array.from({ length: 20 }, (_, index) => touch(`other-${index}`)));
    await (await readers({})).touch('x');
    expect(await requestsDuring(() => cluster.settled())).toEqual([]);
  });

  test('new references bring one more run, whatever the predicates, and a damaged list is repaired', async () => {
    const { client, namespace, calls, wokenBy, touch } = await readers({ a: ['x'] });
    expect(calls()).toEqual(['a', 'a']);
    const damage = { metadata: { annotations: { 'references.outboard.dev/reader': '{"' } } };
    await wokenBy(client.patch(Reader, { namespace, name: 'a' }, damage));
    expect(await wokenBy(touch('x'))).toEqual(['a']);
  });

  test('the change that a forwarder with no index sends is mapped to the same users', async () => {
    const { client, namespace } = await readers({ a: ['x'], b: ['y'] });
    expect(await watchesOf(reader)[0].map({ namespace, name: 'x' }, { client })).toEqual([
      { kind: Reader, namespace, name: 'a' },
    ]);
  });

  test('an annotation filter lets an object in, and costs nothing for one that is out', async () => {
    const { client, metadata, wokenBy } = await readers({});
    await client.create(Reader, { metadata, spec: {} });
    expect(await requestsDuring(() => cluster.settled())).toEqual([]);
    expect(await wokenBy(client.patch(Reader, metadata, { metadata: { annotations } }))).toEqual(['it']);
    expect(
      await wokenBy(
        client.patch(Reader, metadata, { metadata: { annotations: null }, spec: { secrets: ['x'] } }),
      ),
    ).toEqual([]);
  });
}
