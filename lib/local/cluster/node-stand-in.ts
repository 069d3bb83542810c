import { timestamp } from '../../controller/conditions.ts';
import { KubeNode, Pod } from '../../kube/builtin-kinds.ts';
import { hasStatus, messageOf } from '../../kube/errors.ts';
import { listAndWatch } from '../../kube/list-watch.ts';
import { LOOPBACK } from '../ports.ts';
import type { PodObject } from './node/container-setup.ts';
import { NODE_NAME, type NodeOptions, STAND_IN_ANNOTATION } from './node/node.ts';
import { isWorkspacePod, WorkspacePods } from './node/workspace-pods.ts';

export { STAND_IN_ANNOTATION };

type PodStatus = NonNullable<PodObject['status']>;

/** An image with such a tag cannot be pulled. */
const MISSING_TAG = /:[^:/]*(dont-exist|does-not-exist)[^:/]*(@.+)?$/;

/**
 * A stand-in for the scheduler and the kubelet. It runs no container: it marks pods ready and Jobs' pods
 * done, and runs Pulumi workspace pods as processes.
 */
export async function startNodeStandIn(options: NodeOptions): Promise<void> {
  const { cluster, signal } = options;
  const { client } = cluster;
  // DaemonSets need a node, without the taint that a new one gets.
  const node = {
    name: NODE_NAME,
    labels: { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': NODE_NAME },
  };
  await client.create(KubeNode, { metadata: node });
  await client.patch(KubeNode, node, { spec: { taints: null } });

  const workspaces = new WorkspacePods(options);
  const seen = (pod: PodObject): void => {
    if (isWorkspacePod(pod) && canStart(pod)) {
      workspaces.seen(pod);
      return;
    }
    const status = nextStatus(pod);
    if (!status) return;
    client.patch(Pod, pod.metadata, { status }, { subresource: 'status' }).catch((error) => {
      if (signal.aborted || hasStatus(error, 404)) return;
      if (hasStatus(error, 422)) console.error(`node stand-in: ${messageOf(error)}`);
      else setTimeout(() => seen(pod), 500).unref();
    });
  };
  void listAndWatch(client.connection, Pod, { signal }, { seen, deleted: (pod) => workspaces.deleted(pod) });
}

function canStart({ metadata, spec }: PodObject): boolean {
  const behaviour = metadata.annotations?.[STAND_IN_ANNOTATION];
  const isUnpullable = spec?.containers.some(({ image = '' }) => MISSING_TAG.test(image));
  return Boolean(spec?.nodeName) || (behaviour !== 'hang' && behaviour !== 'fail' && !isUnpullable);
}

function nextStatus({ metadata, spec, status }: PodObject): PodStatus | undefined {
  const behaviour = metadata.annotations?.[STAND_IN_ANNOTATION];
  if (status?.phase !== 'Pending' || metadata.deletionTimestamp || behaviour === 'hang') return undefined;
  if (spec?.containers.some(({ image = '' }) => MISSING_TAG.test(image))) {
    const reported = status.containerStatuses?.some(({ state }) => state?.waiting?.reason === 'ErrImagePull');
    return reported ? undefined : unpullable(spec.containers);
  }

  const now = timestamp();
  const fails = behaviour === 'fail';
  const runsOnce = spec?.restartPolicy !== 'Always';
  const ready = !fails && !runsOnce;
  const terminated = {
    exitCode: Number(fails),
    reason: fails ? 'Error' : 'Completed',
    startedAt: now,
    finishedAt: now,
  };
  const ongoing = fails ? { waiting: { reason: 'CrashLoopBackOff' } } : { running: { startedAt: now } };
  return {
    phase: runsOnce ? (fails ? 'Failed' : 'Succeeded') : 'Running',
    podIP: LOOPBACK,
    startTime: now,
    conditions: ['ContainersReady', 'Ready'].map((type) => ({
      type,
      status: ready ? 'True' : 'False',
      lastTransitionTime: now,
    })),
    containerStatuses: spec?.containers.map(({ name, image = '' }) => ({
      name,
      image,
      imageID: '',
      ready,
      restartCount: 0,
      state: runsOnce ? { terminated } : ongoing,
    })),
  };
}

function unpullable(containers: { name: string; image?: string }[]): PodStatus {
  return {
    containerStatuses: containers.map(({ name, image = '' }) => ({
      name,
      image,
      imageID: '',
      ready: false,
      restartCount: 0,
      state: {
        waiting: MISSING_TAG.test(image)
          ? { reason: 'ErrImagePull', message: `image ${image} not found` }
          : { reason: 'ContainerCreating' },
      },
    })),
  };
}
