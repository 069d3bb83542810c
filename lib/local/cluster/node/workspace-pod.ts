import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { timestamp } from '../../../controller/conditions.ts';
import { Pod } from '../../../kube/builtin-kinds.ts';
import { hasStatus, messageOf } from '../../../kube/errors.ts';
import type { Kind, Unstructured } from '../../../kube/objects.ts';
import type { Process } from '../../processes.ts';
import { type Container, ContainerSetup, type PodObject } from './container-setup.ts';
import { NODE_NAME, type NodeOptions, STAND_IN_ANNOTATION } from './node.ts';
import { hostEnvironment, isListening, podAddress } from './pod-host.ts';

type ContainerStatus = NonNullable<NonNullable<PodObject['status']>['containerStatuses']>[number];

const MAIN = 'pulumi';
const MAX_BACKOFF_MS = 30_000;

/** Runs a workspace pod's init containers and its `pulumi` container as processes, whatever their images. */
export class WorkspacePod {
  /** Where its agent listens, once it has started. */
  address: string | undefined;
  readonly #options: NodeOptions;
  readonly #pod: PodObject;
  readonly #directory: string;
  readonly #setup: ContainerSetup;
  readonly #stopping = new AbortController();
  readonly #statuses = new Map<string, Partial<ContainerStatus>>();
  readonly #ended: Promise<void>;
  #reportedAddress: string | undefined;
  #process: Process | undefined;

  constructor(options: NodeOptions, pod: PodObject) {
    this.#options = options;
    this.#pod = pod;
    this.#directory = join(options.directory, `${pod.metadata.uid}`);
    this.#setup = new ContainerSetup(options.cluster.client, pod, this.#directory);
    this.#ended = this.#run();
  }

  /** The name of a container's process, and of its log. */
  processName(container: string): string {
    const { namespace, name, uid = '' } = this.#pod.metadata;
    return `pod-${namespace}-${name}-${uid.slice(0, 5)}-${container}`;
  }

  /** SIGTERM, then SIGKILL after the grace period, then the deletion that a kubelet would make. */
  async stop(graceSeconds: number): Promise<void> {
    const killer = setTimeout(() => this.#process?.signal('SIGKILL'), graceSeconds * 1000).unref();
    if (this.#stopping.signal.aborted) return;
    this.#stopping.abort();
    this.#process?.child.kill('SIGTERM');
    await this.#ended;
    clearTimeout(killer);
    // What cannot be removed now goes with the runtime's data.
    await rm(this.#directory, { recursive: true, force: true, maxRetries: 3 }).catch(() => undefined);
    const { metadata } = this.#pod;
    const options = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
    await this.#persist(() => this.#options.cluster.client.delete(Pod, metadata, options));
  }

  get #isStopping(): boolean {
    return this.#stopping.signal.aborted || this.#options.signal.aborted;
  }

  async #run(): Promise<void> {
    const { metadata, spec } = this.#pod;
    // Only a bound pod gets a grace period and a port-forward.
    const binding = {
      kind: 'Binding',
      metadata: { ...metadata, managedFields: undefined, resourceVersion: undefined },
      target: { name: NODE_NAME },
    };
    await this.#persist(() =>
      this.#options.cluster.client.create(Pod as Kind as Kind<Unstructured>, binding, {
        subresource: 'binding',
      }),
    );
    this.address = await podAddress();
    const isUnroutable = metadata.annotations?.[STAND_IN_ANNOTATION] === 'unroutable';
    this.#reportedAddress = isUnroutable ? await podAddress() : this.address;

    const main = spec?.containers.filter(({ name }) => name === MAIN) ?? [];
    const steps = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy !== 'Always') ?? [];
    for (const container of [...steps, ...main]) {
      for (let attempt = 0; !this.#isStopping && !(await this.#attempt(container, attempt)); attempt++) {
        const { signal } = this.#stopping;
        await sleep(Math.min(1000 * 2 ** attempt, MAX_BACKOFF_MS), undefined, { signal, ref: false }).catch(
          () => undefined,
        );
      }
    }
  }

  /** True if the container needs no restart. */
  async #attempt(container: Container, restartCount: number): Promise<boolean> {
    const { name } = container;
    let process: Process | undefined;
    try {
      process = await this.#start(container);
    } catch (error) {
      await this.#report(name, {
        state: { waiting: { reason: 'CreateContainerConfigError', message: messageOf(error) } },
      });
      return false;
    }
    if (process && name === MAIN) {
      const port = container.ports?.find((each) => each.name === 'grpc')?.containerPort;
      while (port && process.isRunning && !(await isListening(`${this.address}`, port))) await sleep(100);
      if (process.isRunning)
        await this.#report(name, {
          ready: true,
          restartCount,
          state: { running: { startedAt: timestamp() } },
        });
    }

    const ending = (await process?.exited) ?? 0;
    if (this.#isStopping) return true;
    if (ending === 0 && name !== MAIN) {
      await this.#report(name, { restartCount, state: { terminated: { exitCode: 0, reason: 'Completed' } } });
      return true;
    }
    const message = this.#options.processes.logTail(this.processName(name), 10).slice(-2048) || `${ending}`;
    const terminated = { exitCode: typeof ending === 'number' ? ending : 137, reason: 'Error', message };
    await this.#report(name, {
      restartCount,
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated },
    });
    return false;
  }

  /** A container that leaves its command to its image has nothing to run here. */
  async #start(container: Container): Promise<Process | undefined> {
    const { cluster, processes } = this.#options;
    const host = await hostEnvironment(cluster, this.#pod, this.#directory);
    await this.#setup.createVolumes();
    const {
      argv: [program, ...args],
      cwd,
      env,
    } = await this.#setup.invocationOf(container);
    if (!program || this.#isStopping) return undefined;
    const options = { cwd, env: { ...host, ...env, AGENT_HOST: this.address } };
    this.#process = processes.start(this.processName(container.name), program, args, options);
    return this.#process;
  }

  async #report(container: string, change: Partial<ContainerStatus>): Promise<void> {
    this.#statuses.set(container, change);
    const { metadata, spec } = this.#pod;
    const main = this.#statuses.get(MAIN);
    const statusOf = ({ name, image = '' }: Container): ContainerStatus => ({
      name,
      image,
      imageID: '',
      ready: false,
      restartCount: 0,
      state: { waiting: { reason: 'PodInitializing' } },
      ...this.#statuses.get(name),
    });
    const status = {
      phase: main?.ready || main?.lastState ? 'Running' : 'Pending',
      podIP: this.#reportedAddress,
      conditions: ['ContainersReady', 'Ready'].map((type) => ({
        type,
        status: main?.ready ? 'True' : 'False',
        lastTransitionTime: timestamp(),
      })),
      initContainerStatuses: spec?.initContainers?.map(statusOf),
      containerStatuses: spec?.containers.map(statusOf),
    };
    const patch = { metadata: { uid: metadata.uid }, status };
    await this.#persist(() =>
      this.#options.cluster.client.patch(Pod, metadata, patch, { subresource: 'status' }),
    );
  }

  /** Repeats a write until the API server takes it or refuses it for good. */
  async #persist(write: () => Promise<unknown>): Promise<void> {
    while (!this.#options.signal.aborted) {
      try {
        await write();
        return;
      } catch (error) {
        if (hasStatus(error, 400, 403, 404, 409, 422)) return;
        await sleep(500, undefined, { ref: false });
      }
    }
  }
}
