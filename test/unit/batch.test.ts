import { setTimeout as sleep } from 'node:timers/promises';
import { SQSClient } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { processBatch } from '../../lib/aws/lambda/batch.ts';
import { SqsQueue } from '../../lib/aws/sqs-queue.ts';
import { encodeMessage } from '../../lib/formats/message.ts';

/** Gives a batch of keys, as `CLUSTER/NAME`, to a stand-in scheduler. Returns what began and ended, in order. */
async function play(lane: string, keys: string[], workMs: number) {
  const history = [];
  const records = keys.map((key) => {
    const [cluster, name] = key.split('/');
    return {
      messageId: key,
      body: encodeMessage({ type: 'event', cluster, kind: 'ConfigMap', namespace: 'default', name }),
      attributes: { SentTimestamp: '1' },
      eventSourceARN: `arn:aws:sqs:us-east-1:000000000000:${lane}`,
    };
  });
  const handle = async ([{ message }]) => {
    history.push(`${message.name} began`);
    await sleep(workMs);
    history.push(`${message.name} ended`);
    return [];
  };
  const queue = new SqsQueue(new SQSClient({}), 'http://127.0.0.1/000000000000/main', '');
  const response = await processBatch(records, Date.now() + 30_000, { scheduler: { handle }, queue });
  expect(response).toEqual({ batchItemFailures: [] });
  return history;
}

test('the keys of a main batch start together', async () => {
  expect(await play('main', ['one/a', 'one/b'], 1)).toEqual(['a began', 'b began', 'a ended', 'b ended']);
});

test("a cluster's quick keys in a backlog batch run in turn, beside another cluster's", async () => {
  const history = await play('backlog', ['one/a', 'one/b', 'two/c'], 1);
  expect(history.slice(0, 2)).toEqual(['a began', 'c began']);
  expect(history.indexOf('b began')).toBeGreaterThan(history.indexOf('a ended'));
  expect(history.at(-1)).toBe('b ended');
});

test('a slow key in a backlog batch does not hold up the next', async () => {
  const history = await play('backlog', ['one/a', 'one/b'], 1_000);
  expect(history).toEqual(['a began', 'b began', 'a ended', 'b ended']);
});
