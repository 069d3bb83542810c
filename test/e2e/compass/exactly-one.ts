import { expect, test } from 'vitest';
import { ANNOTATIONS, CompassManagerMapping, Kyma, LABELS } from '../../../functions/compass/kinds.ts';
import { until } from './world.ts';

export function exactlyOne({ director, scene }) {
  test('a registration that arrives after its retry is unregistered', async () => {
    const { tenant, create, state, mapping, runtimeId, runtimeIds } = await scene();
    const arrival = Promise.withResolvers();
    director.inject(tenant, 'Register', { arriveAfter: arrival.promise }, 1);
    await create();
    await state('Ready');
    arrival.resolve();
    await until(
      'nothing is pending',
      async () => !(await mapping()).metadata.annotations[ANNOTATIONS.pending],
    );
    expect(director.callsOf(tenant, 'Unregister')).toHaveLength(1);
    expect(runtimeIds()).toEqual([await runtimeId()]);
  });

  test('a registration that arrives after the Kyma is deleted is unregistered', async () => {
    const { client, key, tenant, create, event, run, gone, runtimeIds } = await scene();
    const arrival = Promise.withResolvers();
    director.inject(tenant, 'Register', { arriveAfter: arrival.promise }, 1);
    director.inject(tenant, 'Register', { status: 429 });
    await create();
    await event('RegistrationFailed');
    await client.delete(Kyma, key);
    expect(await run()).toMatchObject({ outcome: 'requeue' });
    arrival.resolve();
    await gone();
    expect(director.callsOf(tenant, 'Unregister')).toHaveLength(1);
    expect(runtimeIds()).toEqual([]);
  });

  test('a lost reply and then a new tenant leave no runtime in the old one', async () => {
    const { client, key, tenant, create, state, runtimeId, runtimeIds } = await scene();
    const old = `old-${tenant}`;
    director.inject(old, 'Register', { loseReply: true });
    director.inject(old, 'Find', { result: {} }, 1);
    const mend = director.inject(old, 'Find', { status: 503 });
    await create({ labels: { [LABELS.globalAccount]: old } });
    await until('the old tenant has the runtime', () => director.runtimesOf(old).length === 1);
    await client.patch(Kyma, key, { metadata: { labels: { [LABELS.globalAccount]: tenant } } });
    await until(
      'the new tenant is taken up',
      async () =>
        (await client.get(CompassManagerMapping, key)).metadata.labels[LABELS.globalAccount] === tenant,
    );
    mend();
    await state('Ready');
    expect(director.runtimesOf(old)).toEqual([]);
    expect(runtimeIds()).toEqual([await runtimeId()]);
  });

  test('a mapping that is removed by force comes back with the same runtime', async () => {
    const { client, key, create, state, tokens, runtimeId, runtimeIds } = await scene();
    await create();
    await state('Ready');
    const id = await runtimeId();
    await client.patch(CompassManagerMapping, key, { metadata: { finalizers: null } });
    await client.delete(CompassManagerMapping, key);
    await until('the agent is configured again', () => tokens().length > 1);
    expect([await runtimeId(), ...runtimeIds()]).toEqual([id, id]);
  });
}

export function crashes({ scene }) {
  /** Plays the life cycle, with the sandbox killed after that many outside calls of the phase. Returns the calls. */
  async function lifeCycle(phase, after) {
    const { client, key, plan, calls, wake, kubeconfig, kyma, module, ...world } = await scene();
    const crashDuring = async (current, act) => {
      if (current !== phase) return act();
      plan({ crash: { phase, after }, environment: { APP_LATE_ARRIVAL_SECONDS: '1' } });
      await act();
      if (!after) return;
      await until(`call ${after} is made`, () => calls().length >= after);
      // Its own message would be back only after six timeouts.
      await wake();
    };
    await kubeconfig();
    await kyma();

    // Each phase begins with a change to the Kyma, which a run reads before its plan. So no earlier run can do the work.
    await crashDuring('connect', () => module(true));
    await world.state('Ready');
    await world.configured();
    expect(world.runtimeIds(), `runtimes after ${calls()[after - 1]}`).toEqual([await world.runtimeId()]);

    await crashDuring('clean-up', () => client.delete(Kyma, key));
    await world.gone();
    expect(world.runtimeIds(), `runtimes after ${calls()[after - 1]}`).toEqual([]);
    return calls();
  }

  test.for([
    ['connect', /^P(UT|OST) .*kyma-system\/secrets/, 3],
    ['clean-up', /^PATCH .*compassmanagermappings\/shop\?/, 1],
  ])(
    'a crash after any outside call of the %s phase leaves one runtime, then none',
    async ([phase, milestone, directorCalls]) => {
      const calls = await lifeCycle(phase);
      // After the milestone come the status and an Event, or the deletion.
      const count = calls.findIndex((call) => milestone.test(call)) + (phase === 'connect' ? 3 : 2);
      expect(calls.slice(0, count).filter((call) => call === 'POST /graphql').length).toBeGreaterThanOrEqual(
        directorCalls,
      );
      await Promise.all(Array.from({ length: count }, (_, index) => lifeCycle(phase, index + 1)));
    },
  );
}
