import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { OUTPUTS } from '../../lib/formats/description.ts';
import { SIGNATURE_HEADER, signatureOf } from '../../lib/webhook/signature.ts';
import type { Site } from './site.ts';
import { CHAIN_LENGTH, EVENT_SOURCE, REFUSED_LABELS } from './trial-controller.ts';

/** Polls until `probe` gives something, for at most this many minutes. */
export type Wait = (what: string, minutes: number, probe: () => Promise<unknown>) => Promise<unknown>;
export type Checks = Record<string, (site: Site, wait: Wait) => Promise<unknown>>;

/** What needs running functions. In order: later ones use the objects of earlier ones. */
export const LOOP_CHECKS: Checks = {
  async "the forwarder's credentials send an event, and the function's are accepted by the cluster"(
    site,
    wait,
  ) {
    await site.createTrial('answer');
    await wait('the object has a status', 5, async () => (await site.statusOf('answer')).runs);
  },

  async '"doctor" passes'(site, wait) {
    const { stackName, cluster } = site.options;
    let refusal: unknown;
    const passes = (): Promise<boolean> =>
      site.doctor(`--stack=${stackName}`, `--cluster=${cluster}`).then(
        () => true,
        (error) => {
          refusal = error;
          return false;
        },
      );
    // The first heartbeat may be a minute away.
    await wait('it passes', 2, passes).catch(() => Promise.reject(refusal));
  },

  async 'Lambda lets a chain of requeues pass 16'(site, wait) {
    await site.createTrial('requeue');
    await wait(
      `it has run ${CHAIN_LENGTH} times`,
      5,
      async () => (await site.statusOf('requeue')).runs >= CHAIN_LENGTH,
    );
  },

  async "IAM keeps a controller from another's items"(site, wait) {
    await site.createTrial('overreach');
    const refusal = await wait('it has tried', 3, async () => (await site.statusOf('overreach')).refusal);
    if (refusal !== 'AccessDeniedException') throw new Error(`the refusal was: ${refusal}`);
  },

  async 'a signed call of the webhook wakes a key'(site, wait) {
    const { outputs, aws } = await site.deployment();
    const secret = await new SecretsManager(aws).getSecretValue({ SecretId: outputs[OUTPUTS.webhookSecret] });
    const { runs } = await site.statusOf('answer');
    const url = new URL(`/trial/${site.options.cluster}/outboard-system/answer`, outputs[OUTPUTS.webhookUrl]);
    const headers = { [SIGNATURE_HEADER]: signatureOf('{}', secret.SecretString) };
    const { status } = await fetch(url, { method: 'POST', headers, body: '{}' });
    if (status !== 202) throw new Error(`it answered ${status}`);
    await wait('the key has run again', 2, async () => (await site.statusOf('answer')).runs > runs);
  },

  async 'an EventBridge event wakes a key'(site, wait) {
    const { runs } = await site.statusOf('answer');
    const Entries = [{ Source: EVENT_SOURCE, DetailType: 'Trial', Detail: '{}' }];
    await new EventBridge(site.options.aws).putEvents({ Entries });
    await wait('the key has run again', 2, async () => (await site.statusOf('answer')).runs > runs);
  },

  async 'the API server calls the admission URL'(site, wait) {
    const metadata = { namespace: 'default', name: 'outboard-trial', labels: REFUSED_LABELS };
    const map = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    await wait('it refuses a ConfigMap', 2, () =>
      site.kubectl(['create', '--dry-run=server', '-f-'], map).then(
        () => false,
        (error) => error.message.includes('told to refuse') || Promise.reject(error),
      ),
    );
  },

  async 'a terminal error becomes a dead letter'(site, wait) {
    await site.createTrial('give-up');
    await wait('it is listed', 3, async () =>
      (await site.outboard('dlq', 'list')).includes('told to give up'),
    );
  },
};
