import { describe, expect, test, vi } from 'vitest';
import { IamStandIn } from '../../lib/local/stack/aws/iam/iam-stand-in.ts';
import { enforceLambdaRules } from '../../lib/local/stack/aws/lambda-rules.ts';
import { LocalSqs } from '../../lib/local/stack/aws/sqs.ts';
import { enforceSqsLimits } from '../../lib/local/stack/aws/sqs-limits.ts';
import { LocalStack } from '../../lib/local/stack/template.ts';

describe('the local SQS', () => {
  const eleven = Array.from({ length: 11 }, (_, index) => [`a${index}`, {}]);
  const send = (fields) => () =>
    enforceSqsLimits({ action: 'SendMessageBatch', input: { Entries: [{ MessageBody: 'x', ...fields }] } });

  test('takes a message at the limits', () => {
    const MessageAttributes = Object.fromEntries(eleven.slice(1));
    expect(send({ DelaySeconds: 900, MessageGroupId: 'g'.repeat(128), MessageAttributes })).not.toThrow();
  });

  test.each([
    ['DelaySeconds', 901],
    ['DelaySeconds', 1.5],
    ['MessageBody', ''],
    ['MessageGroupId', 'g'.repeat(129)],
    ['MessageGroupId', 'a b'],
  ])('refuses a bad %s', (field, value) => {
    expect(send({ [field]: value })).toThrow(field);
  });

  test('refuses eleven attributes, and a batch of none or eleven', () => {
    expect(send({ MessageAttributes: Object.fromEntries(eleven) })).toThrow('at most 10 attributes');
    for (const Entries of [[], eleven])
      expect(() => enforceSqsLimits({ action: 'DeleteMessageBatch', input: { Entries } })).toThrow('entries');
  });

  test('gives the age of its oldest message, in flight too, and not of a delayed one', async ({
    onTestFinished,
  }) => {
    const sqs = new LocalSqs();
    await sqs.start();
    const { QueueUrl } = await sqs.call('CreateQueue', { QueueName: 'aging' });
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const sendAndWait = async (DelaySeconds) => {
      await sqs.call('SendMessage', { QueueUrl, MessageBody: 'x', DelaySeconds });
      vi.setSystemTime(Date.now() + 2_000);
    };

    await sendAndWait(900);
    expect(await sqs.ageOfOldest('aging')).toBe(0);
    await sendAndWait(0);
    await sqs.call('ReceiveMessage', { QueueUrl });
    await sendAndWait(0);
    expect(await sqs.ageOfOldest('aging')).toBe(4_000);
  });
});

describe('the local Lambda', () => {
  const deploy =
    ({ lambda, mapping, Action = ['sqs:*', 'logs:*'] }) =>
    () => {
      const Policies = [{ PolicyDocument: { Statement: [{ Effect: 'Allow', Action, Resource: '*' }] } }];
      const Resources = {
        Queue: { Type: 'AWS::SQS::Queue' },
        Role: { Type: 'AWS::IAM::Role', Properties: { Policies } },
        Worker: {
          Type: 'AWS::Lambda::Function',
          Properties: {
            Code: {},
            Role: { 'Fn::GetAtt': ['Role', 'Arn'] },
            RecursiveLoop: 'Allow',
            LoggingConfig: { LogGroup: 'g' },
            ...lambda,
          },
        },
        Mapping: {
          Type: 'AWS::Lambda::EventSourceMapping',
          Properties: {
            FunctionName: 'Worker',
            EventSourceArn: { 'Fn::GetAtt': ['Queue', 'Arn'] },
            ...mapping,
          },
        },
      };
      const stack = new LocalStack('Test', { Resources }, '');
      const iam = new IamStandIn();
      iam.load(stack);
      enforceLambdaRules(stack, { assetPath: () => undefined }, iam);
    };

  test('takes a sound function', () => {
    expect(deploy({})).not.toThrow();
  });

  test.each([
    ['visibility timeout (30 s) is below', { lambda: { Timeout: 31 } }],
    ['RecursiveLoop must be Allow', { lambda: { RecursiveLoop: undefined } }],
    ['over 5 layers', { lambda: { Layers: [...'abcdef'] } }],
    ['needs a batching window', { mapping: { BatchSize: 11 } }],
    ['sqs:ReceiveMessage', { Action: ['sqs:Send*', 'logs:*'] }],
    ['logs:PutLogEvents', { Action: ['sqs:*'] }],
  ])('refuses one for: %s', (problem, change) => {
    expect(deploy(change)).toThrow(problem);
  });
});
