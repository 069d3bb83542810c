import { join } from 'node:path';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { stackStatus } from '../../lib/deployment/doctor/before-deploy/account-checks.ts';
import { pollUntil } from '../../lib/io/poll.ts';
import { messageOf } from '../../lib/kube/errors.ts';
import { LOOP_CHECKS, type Wait } from './checks.ts';
import type { Report } from './report.ts';
import { FORWARDER, IDLE_CLUSTER, SERVICE_CHECKS } from './service-checks.ts';
import type { Site } from './site.ts';

export const CONTROLLER = join(import.meta.dirname, 'trial-controller.ts');

export interface TrialOptions {
  account: string;
  site: Site;
  /** Where the functions run, if `site` is a stand-in that runs none. */
  standInLoop?: Site;
  /** The cluster's entry in `clusters`, less its id. */
  access: { eks?: { name: string; securityGroupId?: string }; oidcProviderArn?: string };
  /** More context for the CDK app, as `KEY=VALUE`. */
  context: string[];
  directory: string;
  report: Report;
  signal: AbortSignal;
}

/** Deploys a small stack, checks it, updates it and removes it. */
export class Trial {
  readonly #options: TrialOptions;
  readonly #assembly: string;
  #manifests: string | undefined;

  constructor(options: TrialOptions) {
    this.#options = options;
    this.#assembly = join(options.directory, 'cdk.out');
  }

  async run(): Promise<void> {
    const { site, report, access, context } = this.#options;
    const id = site.options.cluster;
    if (!(await this.#check('the account and the cluster are fit for a trial', () => this.#checkSite())))
      return;
    if (!(await this.#check('"doctor --before-deploy" passes', () => this.#synthesize({ id })))) return;
    try {
      const made = access.eks ? 'access entries' : "the forwarder's role";
      const isUp =
        (await this.#check(`CloudFormation creates the stack, with ${made} in a nested one`, () =>
          this.#deploy(),
        )) && (await this.#check('the cluster takes the manifests', () => this.#install()));
      if (!isUp) return;
      if (!context.some((pair) => pair.startsWith('vpc=')))
        report.notTried('functions in a VPC', 'pass -c vpc=ID');
      await this.#checkBehaviour();
      const renamed = { id: 'renamed', originalId: id };
      if (await this.#check('"doctor --before-deploy" passes a rename', () => this.#synthesize(renamed)))
        await this.#checkOnAws('CloudFormation updates the stack for it', () => this.#deploy());
    } finally {
      await report.check('the manifests are deleted', () => this.#uninstall());
      await report.check(`CloudFormation deletes the stack ${site.options.stackName}`, () => this.#destroy());
    }
  }

  readonly #wait: Wait = (what, minutes, probe) => {
    const { signal } = this.#options;
    const unlessInterrupted = (): Promise<unknown> =>
      signal.aborted ? Promise.reject(signal.reason) : probe();
    return pollUntil(what, unlessInterrupted, { everyMs: 3_000, forMs: minutes * 60_000 });
  };

  async #check(what: string, action: () => Promise<unknown>): Promise<boolean> {
    const { report, signal } = this.#options;
    if (!signal.aborted) return report.check(what, action);
    report.notTried(what, 'interrupted');
    return false;
  }

  /** The trial ends by deleting `outboard-system`, so it must be the one that made it. */
  async #checkSite(): Promise<void> {
    const { site, account } = this.#options;
    const { Stacks } = await new CloudFormation(site.options.aws).describeStacks({ StackName: 'CDKToolkit' });
    const found = Stacks[0].StackId.split(':')[4];
    if (found !== account) throw new Error(`these credentials are for account ${found}, not ${account}`);
    if (await site.kubectl(['get', 'namespace/outboard-system', '--ignore-not-found']))
      throw new Error('the cluster has Outboard installed; use one that has not');
  }

  async #synthesize(ids: { id: string; originalId?: string }): Promise<void> {
    const { site, access, context } = this.#options;
    const { stackName } = site.options;
    const secrets = (name: string): object => ({ kubeconfigSecretPrefix: `${stackName}/${name}` });
    const clusters = [
      { ...ids, ...access, ...(!access.eks && secrets('cluster')), group: 'a' },
      { id: IDLE_CLUSTER, ...secrets(IDLE_CLUSTER) },
    ];
    const settings = [
      `stack=${stackName}`,
      `controllers=${CONTROLLER}`,
      `clusters=${JSON.stringify(clusters)}`,
    ];
    const flags = [...context, ...settings, 'tracing=true'].flatMap((pair) => ['-c', pair]);
    await site.cdk(['synth', '--quiet', `--output=${this.#assembly}`, ...flags]);
    await site.doctor('--before-deploy', `--assembly=${this.#assembly}`);
  }

  async #deploy(): Promise<void> {
    await this.#options.site.cdk(['deploy', `--app=${this.#assembly}`, '--require-approval=never']);
  }

  async #install(): Promise<void> {
    const { site, access } = this.#options;
    this.#manifests = await site.outboard('manifests', `--context=${site.options.context}`);
    await site.kubectl(['apply', '-f-'], this.#manifests);
    if (!access.eks) await site.outboard('connect', `--context=${site.options.context}`);
  }

  async #checkBehaviour(): Promise<void> {
    const { site, standInLoop } = this.#options;
    await this.#checkOnAws('the forwarder runs in a pod', () =>
      site.kubectl(['rollout', 'status', `--timeout=${standInLoop ? '1s' : '5m'}`, ...FORWARDER]),
    );
    for (const [what, check] of Object.entries(LOOP_CHECKS))
      await this.#check(what, () => check(standInLoop ?? site, this.#wait));
    for (const [what, check] of Object.entries(SERVICE_CHECKS))
      await this.#checkOnAws(what, (wait) => check(site, wait));
  }

  /** A stand-in's answer proves nothing here. It is asked all the same, once, so that the check's own calls are run. */
  async #checkOnAws(what: string, action: (wait: Wait) => Promise<unknown>): Promise<void> {
    const { standInLoop, report } = this.#options;
    if (!standInLoop) return void (await this.#check(what, () => action(this.#wait)));
    const answer = await action((each, _minutes, probe) => this.#wait(each, 0, probe)).then(
      () => 'yes',
      messageOf,
    );
    report.notTried(what, `it has no stand-in (${answer.split('\n').at(-1).trim().slice(0, 60)})`);
  }

  async #uninstall(): Promise<void> {
    if (this.#manifests)
      await this.#options.site.kubectl(['delete', '--ignore-not-found', '-f-'], this.#manifests);
  }

  async #destroy(): Promise<void> {
    const { site, access } = this.#options;
    const { aws, stackName } = site.options;
    await site.cdk(['destroy', `--app=${this.#assembly}`, '--force']);
    const status = await stackStatus(aws, stackName);
    if (status) throw new Error(`it is ${status}`);
    if (access.eks || !this.#manifests) return;
    const secret = { SecretId: `${stackName}/cluster/trial`, ForceDeleteWithoutRecovery: true };
    await new SecretsManager(aws).deleteSecret(secret);
  }
}
