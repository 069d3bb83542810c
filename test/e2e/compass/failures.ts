import { expect, test } from 'vitest';
import { ANNOTATIONS, CompassManagerMapping, Kyma, LABELS } from '../../../functions/compass/kinds.ts';
import { until } from './world.ts';

export function failures({ director, scene }) {
  test('a missing global account shows in the state and an Event, and adding it is enough', async () => {
    const { client, key, tenant, create, state, event, mapping } = await scene();
    await create({ labels: { [LABELS.globalAccount]: undefined } });
    await event('InvalidKyma', /needs the label kyma-project.io\/global-account-id/);
    expect(await state('Failed')).toMatchObject({ registered: false });
    await client.patch(Kyma, key, { metadata: { labels: { [LABELS.globalAccount]: tenant } } });
    await state('Ready');
    expect((await mapping()).metadata.labels[LABELS.globalAccount]).toBe(tenant);
  });

  test('a migration annotation that is no ID is reported, and nothing is registered', async () => {
    const { create, state, event, tenant } = await scene();
    await create({ annotations: { [ANNOTATIONS.migration]: '") { id } #' } });
    await event('InvalidKyma', /is not a runtime ID/);
    await state('Failed');
    expect(director.callsOf(tenant)).toEqual([]);
  });

  test('a broken kubeconfig is named, costs no token, and mending it is enough', async () => {
    const { kubeconfig, kyma, module, state, event, tokens } = await scene();
    await kubeconfig('users: [{token: kubeconfig-secret');
    await kyma();
    await module(true);
    await event('ConfigurationFailed', /Secret test-\w+\/kubeconfig-shop: it is not valid YAML/);
    expect(await state('Failed')).toMatchObject({ registered: true, configured: false });
    expect(tokens()).toEqual([]);
    await kubeconfig();
    await state('Ready');
  });

  test('a refused tenant is reported and not retried, and another tenant is registered at once', async () => {
    const { client, key, tenant, create, state, event, run, runtimeIds } = await scene();
    director.inject(`not-${tenant}`, undefined, { code: 25 });
    await create({ labels: { [LABELS.globalAccount]: `not-${tenant}` } });
    await event('RegistrationFailed', new RegExp(`not-${tenant}: global account not found`));
    await state('Failed');
    expect(await run()).toMatchObject({ outcome: 'terminal' });
    await client.patch(Kyma, key, { metadata: { labels: { [LABELS.globalAccount]: tenant } } });
    await state('Ready');
    expect(runtimeIds()).toHaveLength(1);
  });

  test.for([
    { status: 401 },
    { status: 429 },
    { status: 503 },
    { code: 10 },
    { loseReply: true },
    { result: null },
  ])('the whole life cycle outlasts %j on each call, with one runtime', async (fault) => {
    const { client, key, tenant, plan, create, state, configured, runtimeId, runtimeIds, gone } =
      await scene();
    plan({ environment: { APP_LATE_ARRIVAL_SECONDS: '1' } });
    for (const operation of ['Find', 'Register', 'Token', 'Unregister'])
      director.inject(tenant, operation, fault, 1);
    await create();
    await state('Ready');
    await configured();
    expect(runtimeIds()).toEqual([await runtimeId()]);
    await client.delete(Kyma, key);
    await gone();
    expect(runtimeIds()).toEqual([]);
  });

  test('an ID that is not a UUID is not stored, and no second runtime is made', async () => {
    const { tenant, create, event, state, runtimeId, runtimeIds } = await scene();
    director.inject(tenant, 'Register', { result: { id: 'seven' } });
    await create();
    await event('RegistrationFailed', /result.id is not a UUID/);
    await state('Ready');
    expect(runtimeIds()).toEqual([await runtimeId()]);
  });

  test.for([
    [
      'a foreign connector URL',
      { connectorURL: 'https://other.invalid/graphql' },
      /connector URL does not end with/,
    ],
    ['a token of 101 bytes', { token: `${'é'.repeat(50)}x` }, /token is over 100 bytes/],
  ])('%s writes no Secret', async ([, result, message]) => {
    const { tenant, create, event, state, written, configured } = await scene();
    const mend = director.inject(tenant, 'Token', { result });
    await create();
    await event('ConfigurationFailed', message);
    expect(await state('Failed')).toMatchObject({ registered: true, configured: false });
    mend();
    await configured();
    expect(written()).toHaveLength(1);
  });

  test('the mapping stays while the Director cannot unregister', async () => {
    const { client, key, tenant, create, state, event, runs, gone, runtimeIds } = await scene();
    await create();
    await state('Ready');
    const mend = director.inject(tenant, 'Unregister', { status: 502 });
    await client.delete(Kyma, key);
    await event('DeregistrationFailed', /HTTP 502/);
    await state('Failed');
    await until('it is requeued', () => runs().some(({ afterSeconds }) => afterSeconds === 1));
    mend();
    await gone();
    expect(runtimeIds()).toEqual([]);
  });

  test('a mapping that has lost its tenant says so, and putting it back is enough', async () => {
    const { client, key, tenant, create, state, event, gone, runtimeIds } = await scene();
    const setTenant = (value) =>
      client.patch(CompassManagerMapping, key, { metadata: { labels: { [LABELS.globalAccount]: value } } });
    await create();
    await state('Ready');
    await setTenant(null);
    await client.delete(Kyma, key);
    await event('DeregistrationFailed', /needs the label/);
    await setTenant(tenant);
    await gone();
    expect(runtimeIds()).toEqual([]);
  });
}
