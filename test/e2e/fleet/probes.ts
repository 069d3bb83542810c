import { Namespace } from 'outboard';
import { Probe } from '../../fixtures/probe-controller.ts';
import { until } from '../../support/until.ts';

export const PROBE_KIND = 'Probe.test.outboard.dev';

/** Creates a Probe, and its namespace if need be. */
export async function createProbe({ client }, key, spec) {
  await client.apply(Namespace, { metadata: { name: key.namespace } });
  await client.create(Probe, { metadata: key, spec });
}

export const reports = ({ client, id }, key, text) =>
  until(
    `${key.name} in ${id} says ${text}`,
    async () => (await client.get(Probe, key)).status?.text === text,
  );

/** Collects the messages that callers send to any queue while `action` runs. */
export async function sentDuring(runtime, action) {
  const sent = [];
  const record = ({ action: name, input, principal }) => {
    if (!name.startsWith('SendMessage')) return;
    for (const entry of input.Entries ?? [input])
      sent.push({
        principal,
        queueUrl: input.QueueUrl,
        group: entry.MessageGroupId,
        ...JSON.parse(entry.MessageBody.replace(/^[^{].*/s, '{}')),
      });
  };
  runtime.aws.gateway.interceptors.add(record);
  try {
    await action(sent);
  } finally {
    runtime.aws.gateway.interceptors.delete(record);
  }
  return sent;
}
