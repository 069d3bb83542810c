import { readFileSync } from 'node:fs';
import { buildSchema, parse, validate } from 'graphql';
import { load } from 'js-yaml';
import { CustomResourceDefinition, Namespace, Secret } from 'outboard';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DirectorStandIn } from '../../examples/compass/director-stand-in.ts';
import { putKubeconfig } from '../../examples/compass/objects.ts';
import { AGENT_SECRET } from '../../functions/compass/configurator.ts';
import { OPERATIONS } from '../../functions/compass/director/operations.ts';
import { CompassManagerMapping, Kyma, LABELS } from '../../functions/compass/kinds.ts';
import { installObjects } from '../../lib/local/cluster/install.ts';
import { useRuntime } from '../support/runtime.ts';
import { until } from '../support/until.ts';
import { hasUpstream, upstreamPath } from '../support/upstream.ts';

const read = (path) => readFileSync(upstreamPath(`kyma/${path}`), 'utf8');

describe.skipIf(!hasUpstream)("the Director's schema", () => {
  test.for(Object.entries(OPERATIONS))('allows the operation %s', ([, { query }]) => {
    expect(validate(buildSchema(read('director/schema.graphql')), parse(query))).toEqual([]);
  });
});

describe.skipIf(!hasUpstream)("compass-manager's CRDs and samples", () => {
  const runtime = useRuntime({ controllers: ['compass'] });

  test('our CRD accepts the sample mapping', async () => {
    const sample = load(read('samples/compassmanagermapping.yaml'));
    const metadata = { ...sample.metadata, namespace: 'default' };
    const created = await runtime.client.create(
      CompassManagerMapping,
      { ...sample, metadata },
      { dryRun: true },
    );
    expect(created.metadata.labels).toEqual(sample.metadata.labels);
  });

  test('the sample Kyma goes through its life cycle, on those CRDs and the real schema', async () => {
    const { client } = runtime;
    const director = new DirectorStandIn(read('director/schema.graphql'));
    await director.start();
    onTestFinished(() => director.stop());
    runtime.aws.secrets.put('outboard/compass-director', director.secret);
    const crds = ['kymas', 'compassmanagermappings'].map((name) => load(read(`crds/${name}.yaml`)));
    await client.delete(CustomResourceDefinition, crds[1].metadata);
    await until(
      'our CRD is gone',
      async () => !(await client.find(CustomResourceDefinition, crds[1].metadata)),
    );
    await installObjects(client, crds);
    for (const name of ['kcp-system', AGENT_SECRET.namespace])
      await client.create(Namespace, { metadata: { name } });

    const [kyma, minimal] = ['application-connector', 'minimal'].map((name) =>
      load(read(`samples/kyma-${name}.yaml`)),
    );
    for (const sample of [kyma, minimal]) {
      await client.create(Kyma, sample);
      await putKubeconfig(client, sample.metadata, runtime.cluster.kubeconfig());
    }
    await client.patch(Kyma, kyma.metadata, { status: kyma.status }, { subresource: 'status' });
    const mapping = () => client.find(CompassManagerMapping, kyma.metadata);
    await until('the mapping is Ready', async () => (await mapping()).status.state === 'Ready');
    const [registered] = director.runtimesOf(kyma.metadata.labels[LABELS.globalAccount]);
    expect(registered.labels.global_subaccount_id).toBe(kyma.metadata.labels[LABELS.subaccount]);
    expect(atob((await client.get(Secret, AGENT_SECRET)).data.RUNTIME_ID)).toBe(registered.id);

    await client.delete(Kyma, kyma.metadata);
    await until('no mapping is left', async () => (await client.list(CompassManagerMapping)).length === 0);
    expect(director.runtimes.size).toBe(0);
    expect(new Set(director.calls.map(({ query }) => query))).toEqual(
      new Set(Object.values(OPERATIONS).map(({ query }) => query)),
    );
  });
});
