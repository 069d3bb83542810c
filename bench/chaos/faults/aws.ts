import type { ServerResponse } from 'node:http';
import { AwsError, type Interceptor } from '../../../lib/local/stack/aws/gateway.ts';
import type { TrapName, Traps } from './traps.ts';

/** `sandboxKiller` gives the way to kill a principal's busy sandboxes, if it has any. */
export function awsFaults(
  traps: Traps<TrapName>,
  sandboxKiller: (principal: string) => (() => void) | undefined,
): Interceptor {
  return ({ service, principal = '' }, response) => {
    if (principal === 'operator' || (service !== 'sqs' && service !== 'dynamodb')) return;
    const name = service === 'sqs' ? 'SQS' : 'DynamoDB';
    if (traps.springs(`throttle ${name}`)) throw new AwsError('ThrottlingException', 'throttled on purpose');
    if (traps.springs(`drop ${name} replies`)) return dropReply(response);
    // The call goes on, so the sandbox dies between one step of the protocol and the next.
    const kill = sandboxKiller(principal);
    if (kill && traps.springs('kill sandboxes at an AWS call')) kill();
  };
}

function dropReply(response: ServerResponse): void {
  response.write = () => true;
  response.end = () => response.destroy();
}

/** Makes every lease one that ended long ago. The checks must notice. */
export const brokenLease: Interceptor = (call) => {
  if (call.service !== 'dynamodb' || call.action !== 'UpdateItem') return;
  // As many digits, so that the request's length stays true.
  call.body = Buffer.from(call.body.toString().replace(/(":leaseEnd":\{"N":")\d{13}/, '$11000000000000'));
};
