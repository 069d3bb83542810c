import assert from 'node:assert/strict';
import { KubeEvent, Namespace, Secret } from 'outboard';
import { AGENT_SECRET } from '../../functions/compass/configurator.ts';
import { ANNOTATIONS, CompassManagerMapping, Kyma, LABELS } from '../../functions/compass/kinds.ts';
import { readSettings } from '../../functions/compass/settings.ts';
import { installObjects } from '../../lib/local/cluster/install.ts';
import type { Play, Stage } from '../play.ts';
import { DirectorStandIn } from './director-stand-in.ts';
import { KYMA_CRD, putKubeconfig, reportModule, sampleKyma } from './objects.ts';

const KEY = { namespace: 'default', name: 'shop' };
const TENANT = 'account-1';

const play: Play = async (stage) => {
  const director = new DirectorStandIn();
  await director.start();
  try {
    await lifeCycle(stage, director);
  } finally {
    director.stop();
  }
};

async function lifeCycle({ start, until }: Stage, director: DirectorStandIn): Promise<void> {
  const runtime = await start({ controllers: ['compass'], clusters: 2 });
  const [controlPlane, runtimeCluster] = runtime.clusters;
  const [forwarder] = runtime.forwarders;
  assert(controlPlane && runtimeCluster && forwarder);
  const { client } = controlPlane;
  const mapping = (): Promise<CompassManagerMapping | undefined> => client.find(CompassManagerMapping, KEY);
  const agentToken = async (): Promise<string> =>
    atob((await runtimeCluster.client.find(Secret, AGENT_SECRET))?.data?.TOKEN ?? '');

  console.log(
    `A stand-in for the Director is at ${director.url}; ${runtimeCluster.id} is the runtime's cluster`,
  );
  runtime.aws.secrets.put(readSettings({}).oauthSecret, director.secret);
  await runtimeCluster.client.create(Namespace, { metadata: { name: AGENT_SECRET.namespace } });
  await installObjects(client, [KYMA_CRD]);

  console.log(
    'Creating a Kyma with the application-connector module. The Director will lose its first reply.',
  );
  director.inject(TENANT, 'Register', { loseReply: true }, 1);
  await client.create(Kyma, sampleKyma(KEY, TENANT));
  await reportModule(client, KEY, true);
  await putKubeconfig(client, KEY, runtimeCluster.kubeconfig());
  const warning = await until('an Event reports the lost reply', async () =>
    (await client.list(KubeEvent, KEY)).find(({ reason }) => reason === 'RegistrationFailed'),
  );
  console.log(`    ${warning.message}`);
  await until('the mapping is Ready', async () => (await mapping())?.status?.state === 'Ready');
  const id = (await mapping())?.metadata.labels?.[LABELS.runtimeId];
  assert.deepEqual([...director.runtimes.keys()], [id]);
  console.log(`ok: the Director has exactly one runtime, ${id}`);
  await until(
    "the runtime's cluster has the one-time token",
    async () => (await agentToken()) === director.tokensOf(TENANT)[0],
  );

  console.log('Removing the module and adding it again');
  await reportModule(client, KEY, false);
  await until(
    'the mapping notes that the module is off',
    async () => (await mapping())?.metadata.annotations?.[ANNOTATIONS.agentOf] === '',
  );
  await reportModule(client, KEY, true);
  await until(
    'the agent has a second token',
    async () => (await agentToken()) === director.tokensOf(TENANT)[1],
  );

  console.log('Deleting the Kyma while the forwarder is stopped');
  await forwarder.stop();
  await client.delete(Kyma, KEY);
  await forwarder.start();
  await until('the runtime is unregistered', async () => director.runtimes.size === 0);
  await until('the mapping is gone', async () => !(await mapping()));
}

export default play;
