import { describe, expect, test } from 'vitest';
import { IamStandIn } from '../../lib/local/stack/aws/iam/iam-stand-in.ts';
import { Policy } from '../../lib/local/stack/aws/iam/policy.ts';
import { LocalStack } from '../../lib/local/stack/template.ts';

const allow = (fields) => ({ Effect: 'Allow', Action: 'sqs:Send*', Resource: 'arn:q.?', ...fields });
const allows = (statements, access = {}) =>
  !new Policy(statements).refusalOf({ action: 'sqs:SendMessage', resource: 'arn:q.1', ...access });

describe('a policy', () => {
  test('matches actions in any case and resources exactly, with wildcards', () => {
    expect(allows([allow()], { action: 'SQS:sendmessage' })).toBe(true);
    expect(allows([allow()], { action: 'sqs:DeleteMessage' })).toBe(false);
    for (const resource of ['arn:Q.1', 'arn:qx1', 'arn:q.12'])
      expect(allows([allow()], { resource })).toBe(false);
    expect(allows([])).toBe(false);
  });

  test('lets a Deny win, and honours NotAction and NotResource', () => {
    expect(allows([allow(), allow({ Effect: 'Deny' })])).toBe(false);
    expect(allows([allow({ Action: undefined, NotAction: 'iam:*' })])).toBe(true);
    expect(allows([allow({ Resource: undefined, NotResource: 'arn:*' })])).toBe(false);
  });

  test.each([
    ['ForAllValues:StringLike', ['a#1', 'a#2'], true],
    ['ForAllValues:StringLike', ['a#1', 'b#2'], false],
    ['ForAllValues:StringLike', undefined, true],
    ['ForAnyValue:StringLike', ['a#1', 'b#2'], true],
    ['ForAnyValue:StringNotLike', undefined, false],
    ['StringEquals', ['a#1'], false],
    ['StringLike', undefined, false],
    ['StringLikeIfExists', undefined, true],
    ['StringNotLike', undefined, true],
    ['StringNotLike', ['a#1'], false],
    ['IpAddress', ['a#*'], false],
  ])('evaluates %s of a#* on %j as %s', (operator, values, expected) => {
    const statement = allow({ Condition: { [operator]: { 'Some:Key': 'a#*' } } });
    expect(allows([statement], { context: { 'some:key': values } })).toBe(expected);
  });
});

describe('the check of a call', () => {
  const document = (...Statement) => ({ PolicyDocument: { Statement } });
  const arn = (id) => ({ 'Fn::GetAtt': [id, 'Arn'] });
  const ownKeys = { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': ['mine#*'] } };
  const Resources = {
    Queue: { Type: 'AWS::SQS::Queue' },
    Table: { Type: 'AWS::DynamoDB::Table' },
    Role: { Type: 'AWS::IAM::Role', Properties: { ManagedPolicyArns: [{ Ref: 'Send' }] } },
    Send: { Type: 'AWS::IAM::ManagedPolicy', Properties: document(allow({ Resource: arn('Queue') })) },
    Own: {
      Type: 'AWS::IAM::Policy',
      Properties: {
        Roles: [{ Ref: 'Role' }],
        ...document(allow({ Action: 'dynamodb:*', Resource: arn('Table'), Condition: ownKeys })),
      },
    },
  };
  const iam = new IamStandIn();
  iam.load(new LocalStack('Test', { Resources }, 'http://127.0.0.1'));
  const call = (service, action, input) => () =>
    iam.check({ service, action, input, principal: 'arn:aws:iam::000000000000:role/Role' });

  test('gives a batch the permission of its single call, on the named queue only', () => {
    expect(call('sqs', 'SendMessageBatch', { QueueUrl: 'http://127.0.0.1/0/Queue' })).not.toThrow();
    expect(call('sqs', 'SendMessageBatch', { QueueUrl: 'http://127.0.0.1/0/Other' })).toThrow(
      /role\/Role is not authorized to perform sqs:SendMessage on arn:aws:sqs:.*:Other: no statement/,
    );
    expect([...iam.denials]).toEqual([expect.stringContaining(':Other')]);
  });

  test.each([
    ['GetItem', (key) => ({ TableName: 'Table', Key: key })],
    ['PutItem', (key) => ({ TableName: 'Table', Item: key })],
    ['BatchGetItem', (key) => ({ RequestItems: { Table: { Keys: [key] } } })],
    ['BatchWriteItem', (key) => ({ RequestItems: { Table: [{ PutRequest: { Item: key } }] } })],
    [
      'Query',
      ({ pk }) => ({
        TableName: 'Table',
        KeyConditionExpression: '#pk = :pk',
        ExpressionAttributeValues: { ':pk': pk },
      }),
    ],
  ])('finds the leading keys of %s', (action, input) => {
    expect(call('dynamodb', action, input({ pk: { S: 'mine#1' } }))).not.toThrow();
    expect(call('dynamodb', action, input({ pk: { S: 'theirs#1' } }))).toThrow(/theirs#1.*LeadingKeys/);
  });
});
