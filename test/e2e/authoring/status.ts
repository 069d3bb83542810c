import { ready } from 'outboard';
import { expect, test } from 'vitest';
import { cluster, scene, Thing } from './harness.ts';

export function statusScenarios() {
  test.each([
    ['its first write', false],
    ['a later write', true],
  ])('%s keeps what another controller added to a list since the read', async (_which, writesTwice) => {
    let hasRival = true;
    const { client, metadata } = await scene(async ({ status }, { setStatus }) => {
      if (hasRival)
        await client.patch(
          Thing,
          metadata,
          { status: { parents: ['old', 'theirs'] } },
          { subresource: 'status' },
        );
      hasRival = false;
      if (writesTwice) await setStatus({ note: 'working' });
      await setStatus({ parents: [...new Set([...status.parents, 'ours'])] });
    });
    await client.apply(Thing, { metadata, spec: {} });
    await client.apply(
      Thing,
      { metadata, status: { parents: ['old'] } },
      { subresource: 'status', fieldManager: 'first' },
    );
    await cluster.settled();
    expect((await client.get(Thing, metadata)).status.parents).toEqual(['old', 'theirs', 'ours']);
  });

  test('may replace a field that the same run wrote through its client', async () => {
    const { client, metadata } = await scene(async (_thing, context) => {
      await context.client.patch(Thing, metadata, { status: { note: 'working' } }, { subresource: 'status' });
      await context.setStatus({ note: 'done' });
    });
    await client.apply(Thing, { metadata, spec: {} });
    expect(await cluster.settled()).toMatchObject([{ outcome: 'success' }]);
    expect((await client.get(Thing, metadata)).status.note).toBe('done');
  });

  const updating = (meanwhile) => async (thing, context) => {
    if (thing.spec.text) return;
    thing.spec.text = 'defaulted';
    await meanwhile(thing);
    await context.addFinalizer('example.com/a');
    await context.setStatus({}, ready('Fine'));
    await context.removeFinalizer('example.com/a');
    await context.client.update(Thing, thing);
  };

  test('an update follows status and finalizer writes with no conflict', async () => {
    const { client, metadata } = await scene(updating(() => undefined));
    await client.apply(Thing, { metadata, spec: {} });
    expect((await cluster.settled()).filter(({ error }) => error)).toEqual([]);
    expect((await client.get(Thing, metadata)).spec.text).toBe('defaulted');
  });

  test("that update still conflicts with someone else's edit", async () => {
    const { client, metadata } = await scene(
      updating(() => client.patch(Thing, metadata, { spec: { text: 'theirs' } })),
    );
    await client.apply(Thing, { metadata, spec: {} });
    expect((await cluster.settled())[0].error).toContain('has been modified');
    expect((await client.get(Thing, metadata)).spec.text).toBe('theirs');
  });
}
