import { findCondition, Namespace } from 'outboard';
import { ObjectSet, ObjectSetPhase } from 'outboard/phases';
import { describe, test } from 'vitest';
import {
  ANNOTATION_PROBE,
  CACHE_LABEL,
  configMap,
  controlled,
  FINALIZER,
  gated,
  PATIENTLY,
  phasesOf,
  REVISION,
  untilCollectorSeesPhases,
  userOf,
} from '../../support/objectsets.ts';
import { until } from '../../support/until.ts';

const CONTROLLERS = { '': 'objectset', default: 'objectsetphase', 'hosted-cluster': 'hosted-phase' };

export function lifecycle(runtime) {
  describe.for(Object.keys(CONTROLLERS))('with phases of class "%s"', (className) => {
    const isHosted = className === 'hosted-cluster';
    const availabilityProbes = [ANNOTATION_PROBE];

    async function newUser() {
      const name = await runtime.freshNamespace();
      const target = runtime.clusters[isHosted ? 1 : 0].client;
      if (isHosted) await target.create(Namespace, { metadata: { name } });
      return userOf(runtime.client, name, target);
    }

    test('rolls out phase by phase, pauses, resumes and is archived in reverse', async ({ expect }) => {
      const user = await newUser();
      const phases = phasesOf([[gated('cm-4')], [configMap('cm-5')]], className);
      const labels = { 'package-operator.run/package': 'shop', 'package-operator.run/instance': 'blue' };
      await user.createSet('set', { phases, availabilityProbes }, { labels: { ...labels, other: 'label' } });

      await expect
        .poll(() => user.message('set', 'ProbeFailure'), PATIENTLY)
        .toBe(
          `Phase "phase-1" failed:  ConfigMap ${user.namespace}/cm-4: ` +
            '".metadata.name" == ".metadata.annotations.name": ".metadata.annotations.name" missing',
        );
      let set = await user.reports('set', 'InTransition', 'True');
      expect(set.metadata.finalizers).toEqual([FINALIZER]);
      expect(set.status).toMatchObject({ phase: 'NotReady', revision: 1 });
      expect(set.status.controllerOf).toEqual([{ group: '', kind: 'ConfigMap', ...user.key('cm-4') }]);
      expect(findCondition(set, 'Succeeded')).toBeUndefined();
      expect(await user.configMap('cm-5')).toBeUndefined();

      await user.ungate('cm-4');
      set = await user.reports('set', 'Succeeded', 'True');
      expect(set.status.conditions.map(({ type }) => type).sort()).toEqual(['Available', 'Succeeded']);
      expect(controlled(set)).toEqual(['cm-4', 'cm-5']);
      const { metadata } = await user.configMap('cm-5');
      expect(metadata.labels).toEqual({ ...labels, [CACHE_LABEL]: 'True' });
      expect(metadata.annotations[REVISION]).toBe('1');
      expect(metadata.managedFields).toMatchObject([{ manager: 'package-operator', operation: 'Apply' }]);
      const owners = isHosted
        ? JSON.parse(metadata.annotations['package-operator.run/owners'])
        : metadata.ownerReferences;
      expect(owners).toMatchObject([{ name: className ? 'set-phase-2' : 'set', controller: true }]);
      expect(metadata.ownerReferences === undefined).toBe(isHosted);

      await user.setState('set', 'Paused');
      expect((await user.reports('set', 'Paused', 'True')).status.phase).toBe('Paused');
      await user.editConfigMap('cm-4', {
        data: { name: 'edited' },
        metadata: { annotations: { name: null } },
      });
      // The failure shows that the paused set has looked at the edit.
      await user.reports('set', 'Available', 'ProbeFailure');
      expect((await user.configMap('cm-4')).data.name).toBe('edited');

      await user.ungate('cm-4');
      await user.setState('set', 'Active');
      await until('the edit is undone', async () => (await user.configMap('cm-4')).data.name === 'cm-4');
      await until('Paused is gone', async () => !findCondition(await user.set('set'), 'Paused'));

      await user.editConfigMap('cm-4', { metadata: { finalizers: ['example.com/hold'] } });
      await user.setState('set', 'Archived');
      await until('cm-4 is going', async () => (await user.configMap('cm-4')).metadata.deletionTimestamp);
      expect(await user.configMap('cm-5')).toBeUndefined();
      expect(findCondition(await user.reports('set', 'Archived', 'False'), 'Available')).toBeUndefined();

      await user.editConfigMap('cm-4', { metadata: { finalizers: null } });
      set = await user.reports('set', 'Archived', 'True');
      expect(await user.configMap('cm-4')).toBeUndefined();
      expect(set.status.phase).toBe('Archived');
      expect(set.status.controllerOf).toBeUndefined();

      await user.setState('set', 'Active');
      await runtime.reconcileNow('objectset', ObjectSet, user.key('set'));
      expect((await user.set('set')).metadata.finalizers).toBeUndefined();
      expect(await user.configMap('cm-4')).toBeUndefined();
    });

    test('hands objects over to its successor', async ({ expect }) => {
      const user = await newUser();
      await user.createSet('rev1', { phases: phasesOf([[gated('cm-1')], [configMap('cm-2')]], className) });
      await user.reports('rev1', 'Available', 'True');
      const { uid } = (await user.configMap('cm-1')).metadata;

      const phases = phasesOf([[configMap('cm-3')], [gated('cm-1')]], className);
      await user.createSet('rev2', { phases, availabilityProbes, previous: [{ name: 'rev1' }] });
      await expect.poll(async () => controlled(await user.set('rev2')), PATIENTLY).toEqual(['cm-3', 'cm-1']);
      expect((await user.reports('rev2', 'Available', 'ProbeFailure')).status.revision).toBe(2);
      expect(controlled(await user.reports('rev1', 'InTransition', 'True'))).toEqual(['cm-2']);

      await user.ungate('cm-1');
      await user.reports('rev2', 'Available', 'True');
      await user.setState('rev1', 'Archived');
      await user.reports('rev1', 'Archived', 'True');
      expect(await user.configMap('cm-2')).toBeUndefined();
      expect(await user.configMap('cm-3')).toBeDefined();
      expect((await user.configMap('cm-1')).metadata).toMatchObject({
        uid,
        annotations: { [REVISION]: '2' },
      });
    });

    test('leaves its objects when it is deleted with orphan propagation', async ({ expect }) => {
      const user = await newUser();
      await user.createSet('set', { phases: phasesOf([[configMap('kept')]], className) });
      await user.reports('set', 'Available', 'True');
      await untilCollectorSeesPhases(runtime.client, user);

      await user.deleteSet('set', { propagation: 'Orphan' });
      if (className) {
        const key = user.key('set-phase-1');
        expect((await runtime.client.get(ObjectSetPhase, key)).metadata.deletionTimestamp).toBeUndefined();
        // In another cluster, the phase has to stay for its objects to stay.
        if (!isHosted) {
          await runtime.client.delete(ObjectSetPhase, key, { propagation: 'Orphan' });
          await until('the phase is gone', async () => !(await runtime.client.find(ObjectSetPhase, key)));
        }
      }
      expect((await user.configMap('kept')).metadata.ownerReferences).toBeUndefined();
    });

    test('makes no write once it has settled', async ({ expect }) => {
      const user = await newUser();
      await user.createConfigMap('external');
      const [phase] = phasesOf([[configMap('a'), configMap('b')]], className);
      await user.createSet('set', { phases: [{ ...phase, externalObjects: [configMap('external')] }] });
      await user.reports('set', 'Succeeded', 'True');
      // A change that leaves the applied fields alone is no reason to write either.
      await user.editConfigMap('a', { metadata: { labels: { theirs: 'yes' } } });

      const runs = [await runtime.reconcileNow('objectset', ObjectSet, user.key('set'))];
      if (className)
        runs.push(
          await runtime.reconcileNow(CONTROLLERS[className], ObjectSetPhase, user.key('set-phase-1')),
        );
      expect(runs.map(({ writes }) => writes)).toEqual(runs.map(() => 0));
      expect(runs[0].outcome).toBe('success');
    });
  });
}
