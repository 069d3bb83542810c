import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Message } from '@aws-sdk/client-sqs';
import type { ControllerProps } from 'outboard/cdk';
import { kubeconfigSecretName } from '../../lib/formats/cluster-config.ts';
import type { LocalCluster } from '../../lib/local/cluster/cluster.ts';
import { LocalForwarder } from '../../lib/local/cluster/forwarder.ts';
import type { Process } from '../../lib/local/processes.ts';
import { LocalRuntime } from '../../lib/local/runtime.ts';
import { waitForStandIns } from './back-pressure.ts';
import { ApiProxy } from './faults/api-proxy.ts';
import { awsFaults } from './faults/aws.ts';
import { disturbDeliveries } from './faults/deliveries.ts';
import { type TrapName, Traps } from './faults/traps.ts';
import { History, runsByKey } from './history.ts';
import type { DeadLetter } from './history-checks.ts';
import type { Random } from './random.ts';

export interface Site {
  cluster: LocalCluster;
  proxy: ApiProxy;
  forwarder: LocalForwarder;
}

const CONTROLLERS = ['plain', 'manifest', 'objectdeployment', 'objectset'];
const TIMEOUT_SECONDS = 10;
export const DEAD_LETTER_AFTER = 3;

/** The local runtime with two clusters and a spare, short timeouts, and a handle on everything that can fail. */
export class Rig {
  readonly runtime: LocalRuntime;
  readonly history: History;
  readonly traps = new Traps<TrapName>();
  readonly sites: Site[] = [];
  finishedRuns = 0;
  readonly #directory: string;
  readonly #letters: DeadLetter[] = [];

  constructor(directory: string) {
    this.#directory = directory;
    this.history = new History(join(directory, 'history.jsonl'));
    writeFileSync(this.history.path, '');
    mkdirSync(join(directory, 'clocks'));
    const controllers = CONTROLLERS.map(
      (name): ControllerProps => ({
        controller: fileURLToPath(new URL(`./sandbox/${name}.ts`, import.meta.url)),
        timeoutSeconds: TIMEOUT_SECONDS,
        graceSeconds: 2,
        concurrency: 3,
        backoff: { initialSeconds: 1, maxSeconds: 3, deadLetterAfter: DEAD_LETTER_AFTER },
        environment: {
          CHAOS_HISTORY: this.history.path,
          CHAOS_CLOCKS: join(directory, 'clocks'),
          NODE_OPTIONS: `--import=${new URL('./sandbox/skewed-clock.js', import.meta.url)}`,
        },
      }),
    );
    const context = { 'outboard:controllers': controllers };
    this.runtime = new LocalRuntime({
      directory,
      projectDirectory: directory,
      clusters: 2,
      spare: 1,
      context,
    });
  }

  async start(random: Random): Promise<void> {
    const { runtime, traps } = this;
    runtime.lambda.logs.on('line', ({ message }) => this.#observe(message));
    this.#recordDeaths();
    await runtime.start();
    await Promise.all(runtime.forwarders.map((forwarder) => forwarder.stop()));
    this.sites.push(...(await Promise.all(runtime.clusters.map((cluster) => this.#behindProxy(cluster)))));

    for (const each of runtime.lambda.functions.values()) waitForStandIns(each, runtime.aws.gateway.url);
    runtime.aws.gateway.interceptors.add(awsFaults(traps, (principal) => this.#sandboxKiller(principal)));
    for (const name of CONTROLLERS) {
      disturbDeliveries(runtime.eventSource(name).target, traps, random);
      // One timeout and not six, so that a round need not wait a minute for a dead sandbox's messages.
      const Attributes = { VisibilityTimeout: `${TIMEOUT_SECONDS + 2}` };
      for (const { spec } of [runtime.eventSource(name), runtime.eventSource(name, 'backlog')])
        await runtime.aws.sqs.call('SetQueueAttributes', { QueueUrl: spec.queueUrl, Attributes });
    }
  }

  async stop(): Promise<void> {
    await this.runtime.stop();
    for (const { proxy } of this.sites) proxy.stop();
  }

  get sandboxes(): Process[] {
    return this.runtime.processes.running.filter(({ name }) => name.startsWith('sandbox-'));
  }

  /** The sandboxes that are in the middle of a reconcile. */
  get reconciling(): Process[] {
    const open = [...runsByKey(this.history.read()).values()].flat().filter(({ outcome }) => !outcome);
    return this.sandboxes.filter(({ child }) => open.some(({ pid }) => pid === child.pid));
  }

  skew({ child }: Process, skewMs: number): void {
    const path = join(this.#directory, 'clocks', `${child.pid}`);
    writeFileSync(`${path}.new`, `${skewMs}`);
    renameSync(`${path}.new`, path);
  }

  /** Every dead letter so far. */
  async deadLetters(): Promise<DeadLetter[]> {
    const { aws, deployment } = this.runtime;
    for (const controller of CONTROLLERS) {
      const input = {
        QueueUrl: deployment.controller(controller).deadLetterUrl,
        MaxNumberOfMessages: 10,
        VisibilityTimeout: 43_200,
      };
      for (;;) {
        const { Messages = [] } = await aws.sqs.call<{ Messages?: Message[] }>('ReceiveMessage', input);
        if (Messages.length === 0) break;
        this.#letters.push(...Messages.map(({ Body = '' }) => ({ controller, body: Body })));
      }
    }
    return this.#letters;
  }

  async #behindProxy(cluster: LocalCluster): Promise<Site> {
    const { aws, processes } = this.runtime;
    const proxy = new ApiProxy(cluster, this.traps);
    await proxy.start();
    for (const name of CONTROLLERS) {
      const secret = kubeconfigSecretName(`outboard/${cluster.id}`, name);
      const kubeconfig = aws.secrets.get(secret) ?? '';
      aws.secrets.put(secret, kubeconfig.replace(cluster.server, cluster.server.replace(/\d+$/, proxy.port)));
    }
    const forwarder = new LocalForwarder({
      cluster,
      processes,
      directory: join(this.#directory, 'data', `forwarder-${cluster.id}`),
      environment: {
        ...aws.gateway.environmentFor('forwarder'),
        KUBERNETES_SERVICE_PORT: proxy.port,
        OUTBOARD_WATCH_TIMEOUT_SECONDS: '3',
        OUTBOARD_HEARTBEAT_SECONDS: '2',
        OUTBOARD_RECENT_SECONDS: '3',
      },
    });
    await forwarder.start();
    return { cluster, proxy, forwarder };
  }

  #sandboxKiller(principal: string): (() => void) | undefined {
    const owner = CONTROLLERS.find((name) => principal.toLowerCase().includes(`${name}role`));
    const busy = owner ? [...this.runtime.eventSource(owner).target.busy] : [];
    return busy.length === 0 ? undefined : () => busy.map((sandbox) => sandbox.kill());
  }

  /** A run that never ended lasted until its sandbox was seen to exit, whoever killed it. */
  #recordDeaths(): void {
    const { processes } = this.runtime;
    const start = processes.start.bind(processes);
    processes.start = (...parameters) => {
      const started = start(...parameters);
      void started.exited.then(() => this.history.record({ type: 'died', pid: started.child.pid ?? 0 }));
      return started;
    };
  }

  #observe(line: string): void {
    if (line.includes('"outcome"')) this.finishedRuns++;
    if (!line.includes('"reconcile failed"')) return;
    const { service, cluster, key, error } = JSON.parse(line);
    this.history.record({ type: 'failure', key: `${service} ${cluster} ${key}`, error });
  }
}
