import { GetFunctionConcurrencyCommand, GetFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import type { ControllerOutput } from '../../formats/description.ts';
import { counted } from '../../io/text.ts';
import { lambdaOf } from '../control-plane.ts';
import type { Deployment } from '../deployment.ts';
import type { KeyStatus } from '../key-status.ts';
import { mappingState, PARTLY_PAUSED } from '../mapping.ts';
import { queueDepth, sqsOf } from '../queues.ts';
import { failed, ok, type Verdict, warning } from './finding.ts';

const MANY_WAITING = 1_000;

export async function checkQueue(
  deployment: Deployment,
  { queueUrl, backlogUrl }: ControllerOutput,
): Promise<Verdict> {
  const sqs = sqsOf(deployment);
  const { visible, hidden } = await queueDepth(sqs, queueUrl);
  const backlog = backlogUrl ? await queueDepth(sqs, backlogUrl) : { visible: 0, hidden: 0 };
  const detail = `${visible} waiting, ${hidden + backlog.hidden} in progress, ${backlog.visible} in the backlog`;
  if (Math.max(visible, backlog.visible) < MANY_WAITING) return ok(detail);
  const setting = visible < MANY_WAITING ? 'backlogConcurrency' : 'concurrency';
  return warning(detail, `if that does not shrink, raise the controller's ${setting}`);
}

export async function checkMapping(deployment: Deployment, { name }: ControllerOutput): Promise<Verdict> {
  const state = await mappingState(deployment, name);
  if (state === 'Enabled') return ok('Lambda polls the queue');
  if (state === PARTLY_PAUSED)
    return failed(
      'only one of its lanes is paused',
      `run "outboard pause ${name}" or "outboard resume ${name}"`,
    );
  if (state.startsWith('Disabl')) return failed('the controller is paused', `run "outboard resume ${name}"`);
  return warning(`the event source mapping is ${state}`, 'wait a minute and check again');
}

export async function checkFunction(
  { aws }: Deployment,
  { functionName }: ControllerOutput,
): Promise<Verdict> {
  const lambda = lambdaOf(aws);
  const [configuration, { ReservedConcurrentExecutions: reserved }] = await Promise.all([
    lambda.send(new GetFunctionConfigurationCommand({ FunctionName: functionName })),
    lambda.send(new GetFunctionConcurrencyCommand({ FunctionName: functionName })),
  ]);
  const { State, StateReason, MemorySize, Timeout } = configuration;
  if (reserved === 0) {
    const fix = `run "aws lambda delete-function-concurrency --function-name ${functionName}"`;
    return failed('its reserved concurrency is 0, so every message is throttled', fix);
  }
  if (State === 'Failed') return failed(`${StateReason}`, 'correct that and run "cdk deploy"');
  return ok(`${State}, ${MemorySize} MB, ${Timeout} s`);
}

export async function checkDeadLetters(
  deployment: Deployment,
  controller: ControllerOutput,
): Promise<Verdict> {
  const { visible, hidden } = await queueDepth(sqsOf(deployment), controller.deadLetterUrl);
  if (visible + hidden === 0) return ok('none');
  const selector = `--controller ${controller.name}`;
  return warning(
    counted(visible + hidden, 'letter'),
    `see the causes with "outboard dlq list ${selector}", remove them, and run "outboard dlq replay ${selector}"`,
  );
}

export function checkKeys(all: KeyStatus[], { name }: ControllerOutput): Verdict {
  const keys = all.filter(({ controller }) => controller === name);
  const unwell = keys.filter(({ failures, hotLoop, crash }) => failures > 0 || hotLoop || crash);
  if (!unwell[0]) return ok(`${counted(keys.length, 'key')}, none failing`);
  return warning(
    `${unwell.length} of ${keys.length} failing or looping, such as: ${unwell[0].lastError ?? (unwell[0].crash ? 'a run that never completed' : 'a hot loop')}`,
    `see "outboard status ${name}", then "outboard logs ${name} KEY"`,
  );
}
