import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { ConfigMap, findCondition, KubeEvent, Secret } from 'outboard';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DynamoKeyTable } from '../../lib/aws/dynamo-key-table.ts';
import { OUTPUTS } from '../../lib/formats/description.ts';
import { encodeMessage } from '../../lib/formats/message.ts';
import { AwsError, type Interceptor } from '../../lib/local/stack/aws/gateway.ts';
import { Probe } from '../fixtures/probe-controller.ts';
import { ROOT } from '../support/run.ts';
import { useRuntime } from '../support/runtime.ts';
import { until } from '../support/until.ts';

const runtime = useRuntime({ controllers: [join(ROOT, 'test/fixtures/probe-controller.ts')] });

async function create(spec) {
  const key = { namespace: await runtime.freshNamespace(), name: 'probe' };
  await runtime.client.create(Probe, { metadata: key, spec });
  return key;
}
const edit = (key, spec) => runtime.client.patch(Probe, key, { spec });
const reports = (key, text) =>
  until(`the status says ${text}`, async () => (await runtime.client.get(Probe, key)).status?.text === text);
const lines = (key, message) =>
  runtime
    .logsOf('probe')
    .filter((line) => line.key === `${key.namespace}/${key.name}` && line.message === message);
const childText = async ({ namespace }, name) =>
  (await runtime.client.find(ConfigMap, { namespace, name }))?.data?.text;

const deadLetters = () =>
  runtime.aws.sqs.peek(runtime.deployment.controller('probe').deadLetterUrl.split('/').at(-1));
const lettersOf = ({ namespace }) =>
  runtime.messagesAbout(namespace, runtime.deployment.controller('probe').deadLetterUrl);

const eventFor = (key) =>
  encodeMessage({ type: 'event', cluster: 'local', kind: 'Probe.test.outboard.dev', ...key });

async function sendAll(bodies, QueueUrl = runtime.deployment.controller('probe').queueUrl) {
  const Entries = bodies.map((MessageBody, index) => ({ Id: `${index}`, MessageBody }));
  await new SQSClient(runtime.aws.clientConfig).send(new SendMessageBatchCommand({ QueueUrl, Entries }));
}

/** Holds a lane's poller while `fill` fills its queue, and returns the invocations from then on. */
async function inOneBatch(fill, source = runtime.eventSource('probe')) {
  source.enabled = false;
  await until('the poller rests', () => source.isResting);
  await fill();
  const invocations = [];
  const invoke = source.target.invoke.bind(source.target);
  const spy = vi.spyOn(source.target, 'invoke').mockImplementation(async (event, onStart) => {
    const invocation = { at: Date.now(), records: event.Records };
    invocations.push(invocation);
    invocation.response = await invoke(event, onStart);
    return invocation.response;
  });
  onTestFinished(() => spy.mockRestore());
  source.enabled = true;
  return invocations;
}
const holding = (text) => (invocation) => invocation.records.some(({ body }) => body.includes(text));

describe.concurrent('a controller', () => {
  test('publishes its children and status, restores a deleted child and prunes an unwanted one', async () => {
    const key = await create({ text: 'one', children: ['a', 'b'] });
    await reports(key, 'one');
    const probe = await runtime.client.get(Probe, key);
    expect(probe.status.observedGeneration).toBe(1);
    expect(findCondition(probe, 'Ready')).toMatchObject({ status: 'True', observedGeneration: 1 });

    await runtime.client.delete(ConfigMap, { ...key, name: 'a' });
    await until('the child is back', async () => (await childText(key, 'a')) === 'one');

    await edit(key, { children: ['a'] });
    await until('the other child is pruned', async () => (await childText(key, 'b')) === undefined);
    expect(await childText(key, 'a')).toBe('one');
  });

  test('does not take over an object that it does not control', async () => {
    const namespace = await runtime.freshNamespace();
    await runtime.client.create(ConfigMap, {
      metadata: { namespace, name: 'theirs' },
      data: { text: 'keep' },
    });
    await runtime.client.create(Probe, {
      metadata: { namespace, name: 'probe' },
      spec: { children: ['theirs'] },
    });
    const status = await until('it fails', async () => {
      const found = await runtime.keyStatus('probe', { namespace, name: 'probe' });
      return found?.lastError && found;
    });
    expect(status.lastError).toContain('is not controlled by Probe');
    expect(await childText({ namespace }, 'theirs')).toBe('keep');
    await runtime.client.delete(Probe, { namespace, name: 'probe' });
  });

  test('writes nothing when its status would not change', async () => {
    const key = await create({ text: 'steady' });
    await reports(key, 'steady');
    expect(await runtime.reconcileNow('probe', Probe, key)).toMatchObject({ outcome: 'success', writes: 0 });
  });

  test('counts a repeated Event instead of adding one', async () => {
    const key = await create({ text: 'announce' });
    await reports(key, 'announce');
    await runtime.reconcileNow('probe', Probe, key);
    const events = await runtime.client.list(KubeEvent, { namespace: key.namespace });
    expect(events).toMatchObject([{ reason: 'Announced', involvedObject: { kind: 'Probe' } }]);
    expect(events[0].count).toBeGreaterThan(1);
  });

  test('is woken through a watches route', async () => {
    const key = await create({ text: 'watching', secret: 'token' });
    await reports(key, 'watching');
    const { metadata } = await runtime.client.create(Secret, {
      metadata: { ...key, name: 'token', labels: { probe: 'yes' } },
    });
    await until(
      'it has seen the Secret',
      async () => (await runtime.client.get(Probe, key)).status.secretVersion === metadata.resourceVersion,
    );
  });

  test('holds a deleted object until finalize is done', async () => {
    const key = await create({ text: 'hold' });
    await reports(key, 'hold');
    await runtime.client.delete(Probe, key);
    await until(
      'finalize has requeued twice',
      () => runtime.runsOf('probe', key).filter(({ outcome }) => outcome === 'requeue').length > 1,
    );
    expect((await runtime.client.get(Probe, key)).metadata.finalizers).toEqual(['outboard.dev/probe']);
    await edit(key, { text: 'go' });
    await until('it is gone', async () => !(await runtime.client.find(Probe, key)));
    await until('finalize has logged', () => lines(key, 'finalized').length > 0);
  });

  test('shows a timer of two hours, which SQS takes only in hops', async () => {
    const key = await create({ requeueSeconds: 7200 });
    const status = await until('the timer is set', async () => {
      const found = await runtime.keyStatus('probe', key);
      return found?.nextRunAt && found;
    });
    expect(status.failures).toBe(0);
    expect(Date.parse(status.nextRunAt) - Date.now()).toBeGreaterThan(7_000_000);
  });

  test('keeps retrying past its one dead letter, which replays when moved back', async () => {
    const key = await create({ misbehave: 'fail' });
    await until(
      'it has failed five times',
      async () => (await runtime.keyStatus('probe', key))?.failures >= 5,
    );
    const [letter, ...others] = await lettersOf(key);
    expect(others).toEqual([]);
    expect(JSON.parse(letter.Body)).toMatchObject({ v: 1, ...key, error: 'told to fail', failures: 3 });

    await runtime.send('probe', letter.Body);
    await until('the replay has reset the streak', () =>
      runtime.runsOf('probe', key).some((run) => run.trigger === 'dead-letter' && run.failures === 1),
    );
    await edit(key, { misbehave: null });
    await until(
      'success clears the failures',
      async () => (await runtime.keyStatus('probe', key)).failures === 0,
    );
  });

  test('sets no timer after a terminal error', async () => {
    const key = await create({ misbehave: 'fail-terminally' });
    await until(
      'the error is recorded',
      async () => (await runtime.keyStatus('probe', key))?.lastError === 'told to give up',
    );
    expect((await runtime.keyStatus('probe', key)).nextRunAt).toBeNull();
    expect(await lettersOf(key)).toHaveLength(1);
  });

  test('that forgets an await fails that key, and its sandbox lives', async () => {
    const key = await create({ misbehave: 'forget-await' });
    const [run] = await until(
      'it has run',
      () => runtime.runsOf('probe', key).length > 0 && runtime.runsOf('probe', key),
    );
    expect(run).toMatchObject({ run: 1, error: expect.stringContaining('nothing awaited it') });
    expect(await runtime.client.list(KubeEvent, key)).toMatchObject([{ reason: 'ReconcileFailed' }]);
    await runtime.client.delete(Probe, key);
    expect(runtime.logsOf('probe').filter(({ message }) => message === 'the invocation failed')).toEqual([]);
  });

  test('that keeps waking itself is slowed, and status says so', async () => {
    const key = await create({ misbehave: 'wake-itself', children: ['noise'] });
    await until('it is marked', async () => (await runtime.keyStatus('probe', key))?.hotLoop);
    expect((await runtime.outboard('status')).stdout).toMatch(new RegExp(`${key.namespace}/probe +hot loop`));
    expect(runtime.logsOf('probe').some((line) => line.HotLoops)).toBe(true);
    await edit(key, { misbehave: null, text: 'calm' });
    await reports(key, 'calm');
    await until('the mark is gone', async () => !(await runtime.keyStatus('probe', key)).hotLoop);
  });
});

test('an owner that is made again replaces the children that the garbage collector missed', async () => {
  const key = await create({ text: 'first', children: ['kept', 'dropped'] });
  await reports(key, 'first');
  const before = await runtime.client.get(ConfigMap, { ...key, name: 'kept' });
  await runtime.withoutGarbageCollector(async () => {
    await runtime.client.delete(Probe, key);
    await until('the owner is gone', async () => !(await runtime.client.find(Probe, key)));
    expect(await childText(key, 'dropped')).toBe('first');

    await runtime.client.create(Probe, { metadata: key, spec: { text: 'second', children: ['kept'] } });
    await reports(key, 'second');
    await until('the other child is gone', async () => (await childText(key, 'dropped')) === undefined);
    const after = await runtime.client.get(ConfigMap, { ...key, name: 'kept' });
    expect(after.data.text).toBe('second');
    expect(after.metadata.uid).not.toBe(before.metadata.uid);
  });
});

test('200 quick edits give few reconciles, never two at once, and the last edit wins', async () => {
  const key = await create({ text: '0', workMs: 1000 });
  for (let count = 1; count <= 200; count++) await edit(key, { text: `${count}` });
  const editedAt = Date.now();
  await reports(key, '200');
  const { queueUrl } = runtime.deployment.controller('probe');
  await until('every event is handled, and every run has ended', async () => {
    const queued = await runtime.messagesAbout(key.namespace, queueUrl, { includeDelayed: true });
    return queued.length === 0 && lines(key, 'began').length === lines(key, 'ended').length;
  });

  const byRun = (message) => lines(key, message).sort((a, b) => a.run - b.run);
  const [began, ended] = [byRun('began'), byRun('ended')];
  expect(began.length).toBeLessThan(50);
  // How many runs fit between the edits depends on the machine. How many are left over does not.
  expect(began.filter(({ at }) => at >= editedAt).length).toBeLessThan(5);
  for (const [index, { at }] of began.slice(1).entries()) expect(at).toBeGreaterThanOrEqual(ended[index].at);
  expect(await lettersOf(key)).toEqual([]);
});

test('a change made while the forwarder is down is reconciled when it returns', async () => {
  const key = await create({ text: 'before' });
  await reports(key, 'before');
  expect(await runtime.forwarders[0].stop()).toBe(0);
  await edit(key, { text: 'while down' });
  await runtime.forwarders[0].start();
  await reports(key, 'while down');
});

test('on SIGTERM the forwarder sends the keys that SQS had refused', async () => {
  const [forwarder] = runtime.forwarders;
  const metrics = async () => (await fetch(`${forwarder.statusUrl}/metrics`)).text();
  const outage: Interceptor = ({ principal }) => {
    if (principal === runtime.deployment.outputs[OUTPUTS.forwarderPolicy])
      throw new AwsError('AccessDenied', 'outage');
  };
  runtime.aws.gateway.interceptors.add(outage);
  const key = await create({ text: 'flushed' });
  await until('a send has failed', async () =>
    /send_failures_total\{controller="probe"\} [1-9]/.test(await metrics()),
  );
  await until('the forwarder has seen the object', async () => {
    const count = (await runtime.client.list(Probe)).length;
    return (await metrics()).includes(`objects{watch="test.outboard.dev/v1/probes"} ${count}\n`);
  });

  const stopped = forwarder.stop('SIGTERM');
  await until('it is stopping', async () => (await fetch(`${forwarder.statusUrl}/readyz`)).status === 503);
  runtime.aws.gateway.interceptors.delete(outage);
  expect(await stopped).toBe(0);
  await reports(key, 'flushed');
  await forwarder.start();
});

test('an unparseable message becomes a dead letter and does not disturb its batch', async () => {
  const key = { namespace: await runtime.freshNamespace(), name: 'neighbour' };
  const bodies = ['not json', '{"v":2,"type":"event"}', eventFor(key)];
  const invocations = await inOneBatch(() => sendAll(bodies));

  const { records, response } = await until('the batch has ended', () =>
    invocations.filter(holding(key.namespace)).find(({ response }) => response),
  );
  expect(records.map(({ body }) => body)).toEqual(expect.arrayContaining(bodies));
  expect(response).toEqual({ batchItemFailures: [] });
  await until('the neighbour has run', () => runtime.runsOf('probe', key)[0]?.outcome === 'success');
  const causeOf = async (body) =>
    (await deadLetters()).find(({ Body }) => Body === body)?.MessageAttributes.error.StringValue;
  expect(await until('the first is dead', () => causeOf(bodies[0]))).toBe('the message is not JSON');
  expect(await until('the second is dead', () => causeOf(bodies[1]))).toContain('format version');
});

test.each(['main', 'backlog'])(
  'a message in the %s lane whose table write fails comes back alone, soon',
  async (lane) => {
    const namespace = await runtime.freshNamespace();
    let refusals = 0;
    const refuseOnce: Interceptor = ({ body }) => {
      if (body.includes(`/${namespace}/refused`) && refusals++ === 0)
        throw new AwsError('ValidationException', 'refused');
    };
    runtime.aws.gateway.interceptors.add(refuseOnce);
    onTestFinished(() => void runtime.aws.gateway.interceptors.delete(refuseOnce));
    const bodies = ['refused', 'neighbour'].map((name) => eventFor({ namespace, name }));
    const source = runtime.eventSource('probe', lane);
    const invocations = await inOneBatch(() => sendAll(bodies, source.spec.queueUrl), source);

    await until('it has run', () => runtime.runsOf('probe', { namespace, name: 'refused' }).length > 0);
    const [first, second] = invocations.filter(holding(namespace));
    const ours = ({ records }) => records.filter(({ body }) => bodies.includes(body));
    // A standard queue keeps no order.
    expect(
      ours(first)
        .map(({ body }) => body)
        .toSorted(),
    ).toEqual(bodies.toSorted());
    const { messageId } = ours(first).find(({ body }) => body === bodies[0]);
    expect(first.response).toEqual({ batchItemFailures: [{ itemIdentifier: messageId }] });
    expect(ours(second).map(({ body }) => body)).toEqual([bodies[0]]);
    // Left to itself, it would have stayed hidden for six timeouts of 6 s.
    expect(second.at - first.at).toBeLessThan(30_000);
  },
);

test('a key that kills its sandbox is named, and the rest of its batch finishes by the second delivery', async () => {
  const namespace = await runtime.freshNamespace();
  const killer = { namespace, name: 'killer' };
  const healthy = ['a', 'b', 'c', 'd'].map((name) => ({ namespace, name }));
  const { queueUrl } = runtime.deployment.controller('probe');
  // Just past the lease, so that the test need not wait for six timeouts.
  await runtime.aws.sqs.call('SetQueueAttributes', {
    QueueUrl: queueUrl,
    Attributes: { VisibilityTimeout: '10' },
  });
  const invocations = await inOneBatch(async () => {
    await runtime.client.create(Probe, { metadata: killer, spec: { misbehave: 'exit', workMs: 300 } });
    for (const metadata of healthy)
      await runtime.client.create(Probe, { metadata, spec: { text: 'well', workMs: 1500 } });
    await until('every event waits', async () => {
      const waiting = await runtime.messagesAbout(namespace, queueUrl);
      return waiting.length === 5;
    });
  });

  for (const key of healthy) await reports(key, 'well');
  const [batch] = invocations.filter(holding('"killer"'));
  expect(batch.response).toBeUndefined();
  expect(batch.records.filter(({ body }) => body.includes(namespace))).toHaveLength(5);
  await until('the crash is recorded', async () => (await runtime.keyStatus('probe', killer)).failures > 0);
  expect((await runtime.outboard('status')).stdout).toMatch(
    new RegExp(`${namespace}/killer +crashing .* died while it ran alone`),
  );

  const records = invocations.flatMap(({ records }) => records);
  for (const key of healthy) {
    const own = records.filter(({ body }) => body.includes(`"${namespace}","name":"${key.name}"`));
    expect(Math.max(...own.map(({ attributes }) => Number(attributes.ApproximateReceiveCount)))).toBe(2);
    expect(await runtime.keyStatus('probe', key)).toMatchObject({ failures: 0, crash: null });
  }
  await edit(killer, { misbehave: null, text: 'mended' });
  await reports(killer, 'mended');
  await until('it is cleared', async () => (await runtime.keyStatus('probe', killer)).crash === null);
});

test('a crash is logged and counted even if the invocation that finds it dies of the same key', async () => {
  const killer = { namespace: await runtime.freshNamespace(), name: 'killer' };
  const key = { cluster: 'local', kind: 'Probe.test.outboard.dev', ...killer };
  const table = new DynamoKeyTable(
    new DynamoDBClient(runtime.aws.clientConfig),
    runtime.deployment.tableName,
    'probe',
  );
  // What a run leaves that died alone a minute ago.
  const then = Date.now() - 60_000;
  await table.acquire(key, { holder: 'dead', now: then, leaseEnd: then + 6_000 });
  await table.amend(key, 1, { soloRun: 1, soloAt: then });
  const earlier = runtime.logsOf('probe').length;
  await inOneBatch(async () => {
    await runtime.client.create(Probe, { metadata: killer, spec: { misbehave: 'exit' } });
    await until('its event waits', async () => {
      const { queueUrl } = runtime.deployment.controller('probe');
      return (await runtime.messagesAbout(killer.namespace, queueUrl)).length > 0;
    });
  });

  await until('it runs again', () => lines(killer, 'began').length > 0);
  await edit(killer, { misbehave: null, text: 'mended' });
  await reports(killer, 'mended');
  const crashes = lines(killer, 'reconcile failed').map(({ failures }) => failures);
  expect(crashes[0]).toBe(1);
  const counted = runtime
    .logsOf('probe')
    .slice(earlier)
    .flatMap(({ Crashes = [] }) => Crashes);
  expect(counted).toHaveLength(crashes.length);
});

test.each([
  ['overrun', false],
  ['ignore-signal', true],
])('a run that is told to %s fails at its deadline', async (misbehave, endsSandbox) => {
  const key = await create({ misbehave });
  await until('it has failed', async () =>
    (await runtime.keyStatus('probe', key))?.lastError?.includes('deadline'),
  );
  const hasEnded = () =>
    runtime.logsOf('probe').some(({ message }) => message?.includes('ending the sandbox'));
  if (endsSandbox) await until('the sandbox has ended itself', hasEnded);
  else expect(hasEnded()).toBe(false);
  await edit(key, { misbehave: null, text: 'recovered' });
  await reports(key, 'recovered');
});

test('what "outboard manifests" prints passes a plain kubectl apply', async () => {
  const { stdout } = await runtime.outboard('manifests');
  const applied = await runtime.kubectl(['apply', '-f', '-'], stdout);
  expect(applied).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('deployment.apps/outboard-forwarder'),
  });
});
