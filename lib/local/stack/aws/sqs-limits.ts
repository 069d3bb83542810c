import { SQS_BATCH_SIZE } from '../../../aws/sqs-queue.ts';
import { MAX_DELAY_SECONDS } from '../../../runtime/scheduling/protocol.ts';
import { type AwsCall, AwsError } from './gateway.ts';

interface Entry {
  DelaySeconds?: number;
  MessageBody?: string;
  MessageAttributes?: object;
  MessageGroupId?: string;
}

const MAX_ATTRIBUTES = 10;

/** Refuses what SQS refuses and the emulator would accept. */
export function enforceSqsLimits({ action, input }: Pick<AwsCall, 'action' | 'input'>): void {
  const entries = (action.endsWith('Batch') ? (input.Entries ?? []) : [input]) as Entry[];
  if (entries.length === 0) throw new AwsError('EmptyBatchRequest', 'the batch has no entries');
  if (entries.length > SQS_BATCH_SIZE)
    throw new AwsError(
      'TooManyEntriesInBatchRequest',
      `the batch has ${entries.length} entries; the most is 10`,
    );
  if (!action.startsWith('SendMessage')) return;
  for (const entry of entries) {
    const problem = problemOf(entry);
    if (problem) throw new AwsError('InvalidParameterValue', problem);
  }
}

function problemOf({
  DelaySeconds: delay = 0,
  MessageBody,
  MessageAttributes,
  MessageGroupId,
}: Entry): string | undefined {
  if (!Number.isInteger(delay) || delay < 0 || delay > MAX_DELAY_SECONDS)
    return `DelaySeconds is ${delay}; it must be a whole number from 0 to 900`;
  if (!MessageBody) return 'MessageBody is empty';
  if (MessageAttributes && Object.keys(MessageAttributes).length > MAX_ATTRIBUTES)
    return `a message holds at most ${MAX_ATTRIBUTES} attributes`;
  if (MessageGroupId !== undefined && !/^[!-~]{1,128}$/.test(MessageGroupId))
    return 'MessageGroupId must be 1 to 128 letters, digits and punctuation marks';
  return undefined;
}
