import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeEvent, Namespace, Secret } from 'outboard';
import { afterAll, beforeAll } from 'vitest';
import { DirectorStandIn } from '../../../examples/compass/director-stand-in.ts';
import { KYMA_CRD, putKubeconfig, reportModule, sampleKyma } from '../../../examples/compass/objects.ts';
import { AGENT_SECRET } from '../../../functions/compass/configurator.ts';
import { CompassManagerMapping, Kyma, LABELS } from '../../../functions/compass/kinds.ts';
import { encodeMessage } from '../../../lib/formats/message.ts';
import { listAndWatch } from '../../../lib/kube/list-watch.ts';
import { installObjects } from '../../../lib/local/cluster/install.ts';
import { ROOT } from '../../support/run.ts';
import { useRuntime } from '../../support/runtime.ts';
import { until as poll } from '../../support/until.ts';

const KYMA = 'Kyma.operator.kyma-project.io';

/** The crash tests cause some thirty cold starts, one at a time, and any key may be queued behind them all. */
export const until = (what, probe) => poll(what, probe, 170_000);

export const decoded = ({ data = {} }) =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));

/** A control plane, a runtime's cluster and a stand-in Director. Each test has its own namespace and tenant. */
export function useWorld() {
  const plans = mkdtempSync(join(tmpdir(), 'outboard-plans-'));
  const environment = {
    PLANS: plans,
    APP_REQUEUE_SECONDS: '1',
    APP_LATE_ARRIVAL_SECONDS: '600',
  };
  const runtime = useRuntime({
    clusters: 2,
    controllers: [
      {
        controller: join(ROOT, 'test/fixtures/compass-controller.ts'),
        environment,
        batchSize: 1,
        concurrency: 4,
        timeoutSeconds: 15,
        graceSeconds: 2,
        backoff: { initialSeconds: 1, maxSeconds: 2 },
      },
    ],
  });
  const director = new DirectorStandIn();
  const stopping = new AbortController();
  // All tests share the runtime's cluster and so its one Secret. This is every version of it.
  const agentSecrets = [];
  const sentToAws = [];
  runtime.aws.gateway.interceptors.add(({ body }) => void sentToAws.push(body.toString()));

  beforeAll(async () => {
    await director.start();
    const { client } = runtime.clusters[1];
    await client.create(Namespace, { metadata: { name: AGENT_SECRET.namespace } });
    await installObjects(runtime.client, [KYMA_CRD]);
    const ignore = () => undefined;
    void listAndWatch(
      client.connection,
      Secret,
      { signal: stopping.signal },
      {
        seen: (secret) => agentSecrets.push(decoded(secret)),
        deleted: ignore,
        listStarted: ignore,
        listEnded: ignore,
        alive: ignore,
        failed: ignore,
      },
    );
  });
  afterAll(() => {
    stopping.abort();
    director.stop();
    rmSync(plans, { recursive: true, force: true });
  });

  // A mapping's own events are runs too, with the same name.
  const runsOf = (key) => runtime.runsOf('compass', key).filter(({ kind }) => kind === KYMA);

  async function scene() {
    const { client } = runtime;
    const namespace = await runtime.freshNamespace();
    const key = { namespace, name: 'shop' };
    const tenant = `account-${namespace}`;
    const path = join(plans, namespace);
    const mapping = () => client.find(CompassManagerMapping, key);
    const self = {
      client,
      key,
      tenant,
      mapping,
      runtimeId: async () => (await mapping()).metadata.labels[LABELS.runtimeId],
      runtimeIds: () => director.runtimesOf(tenant).map(({ id }) => id),
      tokens: () => director.tokensOf(tenant),
      written: () => agentSecrets.filter(({ TENANT }) => TENANT === tenant),
      calls: () =>
        existsSync(`${path}.calls`) ? readFileSync(`${path}.calls`, 'utf8').trim().split('\n') : [],
      plan(plan) {
        writeFileSync(`${path}.new`, JSON.stringify(plan));
        renameSync(`${path}.new`, path);
      },
      kubeconfig: (text = runtime.clusters[1].kubeconfig()) => putKubeconfig(client, key, text),
      module: (isPresent) => reportModule(client, key, isPresent),
      async kyma({ labels, annotations } = {}) {
        const draft = sampleKyma(key, tenant);
        const metadata = { ...draft.metadata, labels: { ...draft.metadata.labels, ...labels }, annotations };
        await client.create(Kyma, { ...draft, metadata });
      },
      async create(metadata) {
        await self.kubeconfig();
        await self.kyma(metadata);
        await self.module(true);
      },
      state: (state) =>
        until(`the mapping is ${state}`, async () => {
          const { status } = await mapping();
          return status.state === state && status;
        }),
      event: (reason, pattern = /./) =>
        until(`there is an Event ${reason} that matches ${pattern}`, async () =>
          (await client.list(KubeEvent, key)).find(
            (event) => event.reason === reason && pattern.test(event.message),
          ),
        ),
      configured: () =>
        until('the agent has the last token', () =>
          self.written().find(({ TOKEN }) => TOKEN === self.tokens().at(-1)),
        ),
      gone: () => until('the mapping is gone', async () => !(await mapping())),
      async run(other) {
        const target = { ...key, ...other };
        const runs = () => runsOf(target);
        const sentAt = Date.now();
        await self.wake(target);
        return until('a run has followed', () =>
          runs().find((line) => Date.parse(line.timestamp) - line.durationMs > sentAt),
        );
      },
      wake: ({ name } = key) =>
        runtime.send(
          'compass',
          encodeMessage({ type: 'event', cluster: 'local', kind: KYMA, namespace, name }),
        ),
      runs: () => runsOf(key),
    };
    return self;
  }
  return { runtime, director, sentToAws, scene };
}
