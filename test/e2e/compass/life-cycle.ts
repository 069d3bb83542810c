import { KubeEvent, Secret } from 'outboard';
import { expect, test } from 'vitest';
import { CONNECTOR_URL } from '../../../examples/compass/director-store.ts';
import { AGENT_SECRET } from '../../../functions/compass/configurator.ts';
import { CompassManagerMapping, Kyma } from '../../../functions/compass/kinds.ts';
import { decoded, until } from './world.ts';

/** These need the forwarder, the Director's secret or the agent's Secret to themselves. */
export function lifeCycle({ runtime, director, scene }) {
  test('with no Director configured it names what is missing, and goes on once that is there', async () => {
    const { create, event, state } = await scene();
    expect(runtime.logsOf('compass').filter(({ level }) => level === 'ERROR' || level === 'WARN')).toEqual(
      [],
    );
    await create();
    await event('RegistrationFailed', /secret outboard\/compass-director.*client_id.*director_url/);
    expect(await state('Failed')).toMatchObject({ registered: false, configured: false });

    runtime.aws.secrets.put('outboard/compass-director', director.secret);
    await state('Ready');
  });

  test('a Kyma is registered, its agent configured, and its runtime unregistered when it goes', async () => {
    const { client, key, tenant, create, state, mapping, gone, tokens } = await scene();
    const remote = runtime.clusters[1].client;
    await remote.apply(Secret, { metadata: { ...AGENT_SECRET, labels: { old: 'yes' } }, data: { OLD: '' } });
    await create();

    expect(await state('Ready')).toEqual({ state: 'Ready', registered: true, configured: true });
    const [registered, ...others] = director.runtimesOf(tenant);
    expect(others).toEqual([]);
    expect(registered.name).toMatch(/^c-1a2b3c-[a-zA-Z]{4}$/);
    expect(registered.labels).toEqual({
      director_connection_managed_by: 'compass-manager',
      broker_instance_id: 'instance-shop',
      gardenerClusterName: 'c-1a2b3c',
      global_subaccount_id: 'sub-1',
      global_account_id: tenant,
      broker_plan_id: 'plan-1',
      broker_plan_name: 'trial',
    });
    const { metadata } = await mapping();
    expect(metadata.finalizers).toEqual(['kyma-project.io/cm-protection']);
    expect(metadata.ownerReferences).toBeUndefined();
    expect(metadata.labels).toEqual({
      'operator.kyma-project.io/kyma-name': 'shop',
      'operator.kyma-project.io/managed-by': 'compass-manager',
      'kyma-project.io/compass-runtime-id': registered.id,
      'kyma-project.io/global-account-id': tenant,
      'kyma-project.io/subaccount-id': 'sub-1',
    });
    const secret = await remote.get(Secret, AGENT_SECRET);
    expect(decoded(secret)).toEqual({
      CONNECTOR_URL,
      RUNTIME_ID: registered.id,
      TENANT: tenant,
      TOKEN: tokens()[0],
    });
    expect(secret.metadata.labels).toBeUndefined();
    expect(await client.find(Secret, AGENT_SECRET)).toBeUndefined();
    expect((await client.get(Kyma, key)).metadata.finalizers).toBeUndefined();
    const { stdout } = await runtime.kubectl(['get', 'compassmanagermappings', '-n', key.namespace]);
    expect(stdout).toMatch(new RegExp(`shop +Ready +${registered.id}`));

    await client.delete(Kyma, key);
    await gone();
    expect(director.runtimesOf(tenant)).toEqual([]);
    expect(await remote.find(Secret, AGENT_SECRET)).toBeDefined();
    const events = await client.list(KubeEvent, key);
    expect(new Set(events.map(({ involvedObject }) => involvedObject.kind))).toEqual(
      new Set([CompassManagerMapping.kind]),
    );
    for (const metric of [
      'RuntimesRegistered',
      'AgentsConfigured',
      'RuntimesUnregistered',
      'MappingsProcessing',
      'MappingsReady',
      'MappingsFailed',
    ])
      await until(`${metric} is counted`, () =>
        runtime.logsOf('compass').some((line) => line._aws && line[metric]),
      );
  });

  test('a Kyma that is deleted while nothing watches is still unregistered', async () => {
    const { client, key, create, state, gone, runtimeIds } = await scene();
    await create();
    await state('Ready');
    await runtime.forwarders[0].stop();
    await client.delete(Kyma, key);
    await runtime.forwarders[0].start();
    await gone();
    expect(runtimeIds()).toEqual([]);
  });

  test('a version of Kyma that is no longer served is not taken for a deletion', async () => {
    const { client, create, state, run, runtimeIds } = await scene();
    await create();
    await state('Ready');
    const serve = (value) =>
      runtime.kubectl([
        'patch',
        'crd',
        'kymas.operator.kyma-project.io',
        '--type=json',
        '-p',
        JSON.stringify([{ op: 'replace', path: '/spec/versions/0/served', value }]),
      ]);
    const isServed = () =>
      client.list(Kyma).then(
        () => true,
        () => false,
      );
    await serve(false);
    try {
      await until('Kyma is not served', async () => !(await isServed()));
      await until('a run has failed for it', async () => (await run()).outcome === 'error');
      expect(runtimeIds()).toHaveLength(1);
    } finally {
      await serve(true);
      await until('Kyma is served', isServed);
    }
  });
}
