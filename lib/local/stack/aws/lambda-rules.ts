import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Assembly } from '../synth.ts';
import type { LocalStack, Resource } from '../template.ts';
import { arnOf } from './account.ts';
import type { IamStandIn } from './iam/iam-stand-in.ts';

interface FunctionProperties {
  Code: { S3Key?: string };
  Role: string;
  Timeout?: number;
  Layers?: string[];
  RecursiveLoop?: string;
  LoggingConfig?: { LogGroup?: string };
}

interface MappingProperties {
  FunctionName: string;
  EventSourceArn: string;
  BatchSize?: number;
  MaximumBatchingWindowInSeconds?: number;
}

type Problem = string | false | undefined;

const MAX_LAYERS = 5;
const MAX_UNZIPPED_BYTES = 250 * 1024 * 1024;
const POLLER_ACTIONS = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'];

/** Refuses a template that Lambda would refuse or could not run, although the local host could. */
export function enforceLambdaRules(stack: LocalStack, assembly: Assembly, iam: IamStandIn): void {
  const mappings = stack.resources<MappingProperties>('AWS::Lambda::EventSourceMapping');
  for (const target of stack.resources<FunctionProperties>('AWS::Lambda::Function')) {
    const own = mappings.filter(({ properties }) => properties.FunctionName === target.name);
    const problems = [
      ...functionProblems(target.properties, assembly, iam),
      ...own.flatMap((mapping) => mappingProblems(mapping, target.properties, stack, iam)),
    ].filter(Boolean);
    if (problems.length > 0)
      throw new Error(`function ${target.name} would not work on Lambda: ${problems.join('; ')}`);
  }
}

function functionProblems(properties: FunctionProperties, assembly: Assembly, iam: IamStandIn): Problem[] {
  const { Code, Role, Layers = [], LoggingConfig: { LogGroup } = {} } = properties;
  const code = assembly.assetPath(Code.S3Key ?? '');
  const stream = arnOf('logs', `log-group:${LogGroup}:log-stream:any`);
  return [
    Layers.length > MAX_LAYERS && `it has over ${MAX_LAYERS} layers`,
    code && bytesIn(code) > MAX_UNZIPPED_BYTES && 'its code is over 250 MB unzipped',
    LogGroup && iam.refusalOf(Role, { action: 'logs:PutLogEvents', resource: stream }),
  ];
}

function mappingProblems(
  { properties: mapping }: Resource<MappingProperties>,
  { Role, Timeout = 3, RecursiveLoop }: FunctionProperties,
  stack: LocalStack,
  iam: IamStandIn,
): Problem[] {
  const { EventSourceArn: resource, BatchSize = 10, MaximumBatchingWindowInSeconds } = mapping;
  const queues = stack.resources<{ VisibilityTimeout?: number }>('AWS::SQS::Queue');
  const queue = queues.find(({ name }) => arnOf('sqs', name) === resource);
  if (!queue) return [];
  const { VisibilityTimeout = 30 } = queue.properties;
  const feedsItself = !iam.refusalOf(Role, { action: 'sqs:SendMessage', resource });
  return [
    ...POLLER_ACTIONS.map((action) => iam.refusalOf(Role, { action, resource })),
    VisibilityTimeout < Timeout &&
      `its queue's visibility timeout (${VisibilityTimeout} s) is below its timeout (${Timeout} s)`,
    BatchSize > 10 && !MaximumBatchingWindowInSeconds && 'a batch of over 10 needs a batching window',
    feedsItself && RecursiveLoop !== 'Allow' && 'it sends to its own queue, so RecursiveLoop must be Allow',
  ];
}

function bytesIn(path: string): number {
  if (!statSync(path).isDirectory()) return statSync(path).size;
  const files = readdirSync(path, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
}
