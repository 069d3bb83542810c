import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test as base, describe, expect } from 'vitest';
import { encodeMessage } from '../../lib/formats/message.ts';
import { AwsError, replyJson } from '../../lib/local/stack/aws/gateway.ts';
import { LocalAws } from '../../lib/local/stack/aws/services.ts';
import { outboard, ROOT } from '../support/run.ts';
import { until } from '../support/until.ts';

// The commands against queues that nothing polls, so that every message can be counted.

const CONTROLLERS = ['apples', 'pears'];
const keyNamed = (name, fields = {}) => ({
  cluster: 'local',
  kind: 'Fruit.test',
  namespace: 'default',
  name,
  ...fields,
});
const letterFor = (name, fields = {}) =>
  encodeMessage({ type: 'dead-letter', error: 'it is rotten', failures: 10, ...keyNamed(name, fields) });
const names = (count) => Array.from({ length: count }, (_, index) => `fruit-${index}`);

class Queues {
  aws = new LocalAws();

  async start() {
    await this.aws.start();
    const template = { Resources: {}, Outputs: { OutboardTable: { Value: 'unused' } } };
    for (const name of CONTROLLERS) {
      for (const queue of [name, `${name}-dead`]) template.Resources[queue] = { Type: 'AWS::SQS::Queue' };
      const output = { name, queueUrl: this.urlOf(name), deadLetterUrl: this.urlOf(`${name}-dead`) };
      template.Outputs[`OutboardController${name}`] = { Value: JSON.stringify(output) };
    }
    await this.aws.deploy({ stackName: 'Queues', template, assetPath: () => undefined });
    this.env = { ...this.aws.environment, OUTBOARD_STACK: 'Queues' };
  }

  urlOf(queue) {
    return `${this.aws.gateway.url}/000000000000/${queue}`;
  }

  async fill(queue, bodies, fields = {}) {
    for (let start = 0; start < bodies.length; start += 10) {
      const Entries = bodies
        .slice(start, start + 10)
        .map((MessageBody, id) => ({ Id: `${id}`, MessageBody, ...fields }));
      await this.aws.sqs.call('SendMessageBatch', { QueueUrl: this.urlOf(queue), Entries });
    }
  }

  async bodiesIn(queue) {
    return (await this.aws.sqs.peek(queue)).map(({ Body }) => Body).sort();
  }

  async countsOf(queue) {
    const counts = (await this.aws.sqs.counts()).find(({ name }) => name === queue);
    return { visible: counts.approximateMessageCount, hidden: counts.approximateInflightCount };
  }

  dlq(...args) {
    return outboard(['dlq', ...args], { env: this.env });
  }

  async json(...args) {
    const { code, stdout, stderr } = await this.dlq(...args, '--json');
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  /** Without the launcher, so that a kill reaches the command itself. */
  spawn(...args) {
    const argv = ['--conditions=outboard-source', join(ROOT, 'lib/cli/main.ts'), 'dlq', ...args];
    return spawn(process.execPath, argv, { env: { ...process.env, ...this.env }, stdio: 'ignore' });
  }

  onCall(action, intercept) {
    this.aws.gateway.interceptors.add(
      (call, response) => call.action === action && intercept(call, response),
    );
  }
}

const test = base.extend({
  queues: async ({ task: _task }, use) => {
    const queues = new Queues();
    await queues.start();
    await use(queues);
    queues.aws.gateway.stop();
  },
});

describe.concurrent('dead letters', { timeout: 300_000 }, () => {
  test('10,000 are listed, and a replay that follows at once moves each exactly once', async ({ queues }) => {
    const bodies = names(10_000).map((name) => letterFor(name));
    await queues.fill('apples-dead', bodies);

    const listed = await queues.json('list');
    expect(listed.map(({ name }) => name).sort()).toEqual(names(10_000).sort());
    expect(await queues.countsOf('apples-dead')).toEqual({ visible: 10_000, hidden: 0 });

    const { stdout, stderr } = await queues.dlq('replay', '--all', '--rate', '3000');
    expect(stdout).toBe('Replayed 10000 letters.\n');
    expect(stderr).toMatch(/Read \d+ of about 10000; \d+ replayed/);
    expect(await queues.bodiesIn('apples')).toEqual(bodies.sort());
    expect(await queues.bodiesIn('apples-dead')).toEqual([]);
  });

  test('a replay killed between a send and its delete loses none, and the next one finishes', async ({
    queues,
  }) => {
    const bodies = names(300).map((name) => letterFor(name));
    await queues.fill('apples-dead', bodies);
    const replay = queues.spawn('replay', '--all');
    let deletes = 0;
    queues.onCall('DeleteMessageBatch', () => {
      if (++deletes !== 5) return;
      replay.kill('SIGKILL');
      throw new AwsError('InternalFailure', 'lost', 500);
    });
    expect(await once(replay, 'exit')).toEqual([null, 'SIGKILL']);
    expect((await queues.countsOf('apples-dead')).hidden).toBeGreaterThan(0);

    expect((await queues.dlq('replay', '--all')).code).toBe(0);
    expect(new Set(await queues.bodiesIn('apples'))).toEqual(new Set(bodies));
    expect(await queues.bodiesIn('apples-dead')).toEqual([]);
  });

  test('a replay keeps to its rate, and Ctrl-C leaves the rest visible', async ({ queues }) => {
    await queues.fill(
      'apples-dead',
      names(500).map((name) => letterFor(name)),
    );
    const began = Date.now();
    const replay = queues.spawn('replay', '--all', '--rate', '2');
    await until('six are replayed', async () => (await queues.countsOf('apples')).visible >= 6);
    replay.kill('SIGINT');
    expect(await once(replay, 'exit')).toEqual([1, null]);

    const { visible: moved } = await queues.countsOf('apples');
    expect(moved).toBeLessThanOrEqual(2 + (2 * (Date.now() - began)) / 1000);
    expect(await queues.countsOf('apples-dead')).toEqual({ visible: 500 - moved, hidden: 0 });
  });

  test('a letter whose send fails stays, whether SQS refuses the entry or the call', async ({ queues }) => {
    await queues.fill('apples-dead', [letterFor('a'), letterFor('b')]);
    await queues.fill('pears-dead', [letterFor('c')]);
    const serve = (call, response) => queues.aws.sqs.serve(call, response);
    queues.aws.gateway.serve('sqs', (call, response) => {
      if (call.action !== 'SendMessageBatch') return serve(call, response);
      if (call.input.QueueUrl.endsWith('pears')) throw new AwsError('AccessDenied', 'not for you', 403);
      const Failed = call.input.Entries.map(({ Id }) => ({ Id, Code: 'Throttled', Message: 'slow down' }));
      replyJson(response, { Successful: [], Failed });
    });

    for (const [controller, reason, visible] of [
      ['apples', 'slow down', 2],
      ['pears', 'not for you', 1],
    ]) {
      const result = await queues.dlq('replay', '--controller', controller);
      expect(result).toMatchObject({
        code: 1,
        stdout: 'Replayed 0 letters.\n',
        stderr: expect.stringContaining(reason),
      });
      expect(await queues.countsOf(`${controller}-dead`)).toEqual({ visible, hidden: 0 });
    }
  });

  test('a replay ends although every key that it sends fails again at once', async ({ queues }) => {
    await queues.fill('apples-dead', [letterFor('a'), letterFor('b')]);
    queues.onCall('SendMessageBatch', ({ input }) =>
      queues.fill(
        'apples-dead',
        input.Entries.map(({ MessageBody }) => MessageBody),
      ),
    );
    expect(await queues.json('replay', '--all')).toMatchObject({ replayed: 2, failedAgain: 2 });
    expect(await queues.countsOf('apples-dead')).toEqual({ visible: 2, hidden: 0 });
  });

  test('unreadable and redriven messages are explained, and replayed so that they run', async ({
    queues,
  }) => {
    const MessageAttributes = { error: { DataType: 'String', StringValue: 'as the function saw it' } };
    await queues.fill('apples-dead', ['{"v":99}'], { MessageAttributes });
    await queues.fill('apples-dead', [
      encodeMessage({ type: 'follow-up', after: 3, ...keyNamed('crashed') }),
      encodeMessage({ type: 'heartbeat', cluster: 'local' }),
      letterFor('own', { error: 'red \u001B[31m text' }),
    ]);
    expect(await queues.json('list')).toMatchObject([
      { origin: 'unreadable', name: '', error: 'as the function saw it', body: '{"v":99}' },
      { origin: 'redrive', name: '', error: expect.stringContaining('heartbeat') },
      { origin: 'redrive', name: 'crashed', error: expect.stringContaining('SQS gave up') },
      { controller: 'apples', cluster: 'local', namespace: 'default', name: 'own', failures: 10 },
    ]);
    expect((await queues.dlq('list')).stdout).toContain('red \\u001b[31m text');

    expect(await queues.json('replay', '--all')).toMatchObject({ replayed: 3, heartbeats: 1 });
    expect((await queues.bodiesIn('apples')).map((body) => JSON.parse(body))).toMatchObject([
      { type: 'dead-letter', name: 'crashed' },
      { type: 'dead-letter', name: 'own' },
      { v: 99 },
    ]);
  });

  test('filters narrow each other, and a dry run changes nothing', async ({ queues }) => {
    const far = letterFor('a', { cluster: 'far' });
    const others = [letterFor('a', { namespace: 'other' }), letterFor('b', { error: 'a worm' })];
    await queues.fill('apples-dead', [letterFor('a'), far, ...others]);
    await queues.fill('pears-dead', [letterFor('a')]);

    const [worm] = await queues.json('drop', '--error', 'worm', '--dry-run');
    expect(worm.name).toBe('b');
    expect((await queues.dlq('replay', '--key', 'a', '--dry-run')).stdout).toContain(
      'Would replay 3 letters.',
    );
    await queues.json('replay', '--key', 'default/a', '--controller', 'apples', '--cluster', 'far');
    expect(await queues.json('drop', '--id', worm.id)).toEqual({ dropped: 1 });

    expect(await queues.bodiesIn('apples')).toEqual([far]);
    expect(await queues.bodiesIn('pears')).toEqual([]);
    expect(await queues.countsOf('apples-dead')).toEqual({ visible: 2, hidden: 0 });
  });

  test('an unclear selection is refused', async ({ queues }) => {
    await queues.fill('apples-dead', [letterFor('a')]);
    for (const [args, problem] of [
      [['drop'], 'say which letters'],
      [['drop', '--controller', ''], '--controller is empty'],
      [['drop', '--key', 'a/b/c'], 'is not a key'],
      [['replay', '--controller', 'plums'], 'it has: apples, pears'],
      [['replay', '--all', '--rate', '0'], '--rate takes a whole number'],
    ]) {
      const { code, stderr } = await queues.dlq(...args);
      expect(code).not.toBe(0);
      expect(stderr).toContain(problem);
    }
    expect(await queues.countsOf('apples-dead')).toEqual({ visible: 1, hidden: 0 });
  });
});
