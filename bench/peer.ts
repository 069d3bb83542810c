import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { groupOf } from '../lib/kube/objects.ts';
import { installObjects } from '../lib/local/cluster/install.ts';
import { freePort, LOOPBACK } from '../lib/local/ports.ts';
import { cacheDirectory, runWithProgress } from '../lib/toolchain/tools.js';
import type { Start } from './contenders.ts';
import { NAMESPACE } from './load/widgets.ts';
import { scrape, sumOf } from './prometheus.ts';
import type { Rig } from './rig.ts';
import { untilSteady } from './wait.ts';
import widgetController, { Widget } from './widget-controller.ts';

let built: Promise<string> | undefined;

export const startPeer: Start = async (rig) => {
  const { processes } = rig;
  built ??= build();
  const { concurrency, batchSize } = widgetController.settings;
  const address = `${LOOPBACK}:${await freePort()}`;
  const flags = [`-workers=${concurrency * batchSize}`, `-metrics=${address}`];
  const peer = processes.start('peer', await built, flags, {
    env: { KUBECONFIG: await writeKubeconfig(rig) },
  });
  const read = async (...metrics: string[]): Promise<number> => {
    const text = await scrape(`http://${address}`);
    return metrics.reduce((sum, metric) => sum + sumOf(text, metric), 0);
  };
  // Its workers start once its caches are full. The log also holds the lines of earlier peers.
  await processes.untilReady(peer, async () => {
    const isUp = (await read('controller_runtime_max_concurrent_reconciles')) > 0;
    return isUp && processes.logTail('peer', 1).includes('Starting workers');
  });
  return {
    watcher: peer,
    reconciles: () => read('controller_runtime_reconcile_total'),
    untilIdle: () =>
      untilSteady(
        'the peer is idle',
        async () => (await read('workqueue_depth', 'controller_runtime_active_workers')) === 0,
      ),
    stop() {
      peer.signal('SIGKILL');
      return peer.exited;
    },
  };
};

async function build(): Promise<string> {
  mkdirSync(cacheDirectory(), { recursive: true });
  const program = join(cacheDirectory(), 'bench-peer');
  const cwd = fileURLToPath(new URL('./peer', import.meta.url));
  await runWithProgress('Building the peer, which needs Go', 'go', ['build', '-o', program], { cwd });
  return program;
}

/** A service account, like ours: an administrator's requests skip RBAC and the server's fair queuing. */
async function writeKubeconfig({ cluster, directory }: Rig): Promise<string> {
  const account = { namespace: NAMESPACE, name: 'peer' };
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'peer' } };
  const verbs = ['list', 'watch', 'create', 'patch'];
  await installObjects(cluster.client, [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    {
      ...rbac,
      kind: 'ClusterRole',
      rules: [
        { apiGroups: ['', groupOf(Widget)], resources: ['configmaps', 'widgets', 'widgets/status'], verbs },
      ],
    },
    {
      ...rbac,
      kind: 'ClusterRoleBinding',
      roleRef: { kind: 'ClusterRole', name: 'peer' },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
  ]);
  const path = join(directory, 'peer.kubeconfig');
  writeFileSync(path, cluster.kubeconfig(await cluster.serviceAccountToken(account)), { mode: 0o600 });
  return path;
}
