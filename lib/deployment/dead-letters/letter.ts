import type { Message as SqsMessage } from '@aws-sdk/client-sqs';
import { encodeMessage, type Key, keyOf, PARSE_ERROR_ATTRIBUTE } from '../../formats/message.ts';
import { parseMessage } from '../../formats/parse-message.ts';

/** One message of a dead-letter queue, as the commands print it. What it does not name is empty. */
export interface Letter extends Omit<Key, 'watched'> {
  controller: string;
  error: string;
  failures: number;
  origin: 'reconcile' | 'redrive' | 'unreadable';
  id: string;
  sentAt: string;
  /** The start of an unreadable message. */
  body?: string;
}

export interface Replay {
  MessageBody: string;
  MessageGroupId?: string;
}

export interface ReadLetter {
  letter: Letter;
  /** What to send to the main queue. A heartbeat has none: sent again, it would be a false sign of life. */
  replay: Replay | undefined;
}

const REDRIVEN = 'SQS gave up on it: each delivery ended in a crash, a timeout or a failed AWS call';
const UNMAPPED = `an event on which a trigger's map failed; a replay cannot deliver it, so use "outboard reconcile"`;
const BODY_EXCERPT_LENGTH = 200;

export function readLetter(controller: string, received: SqsMessage): ReadLetter {
  const { MessageId: id = '', Body: body = '', Attributes, MessageAttributes } = received;
  const sentAt = new Date(Number(Attributes?.SentTimestamp ?? 0)).toISOString();
  const blank = {
    controller,
    cluster: '',
    kind: '',
    namespace: '',
    name: '',
    error: '',
    failures: 0,
    id,
    sentAt,
  };
  const { message, problem } = parseMessage(body);

  if (!message) {
    // Lambda leaves the input of the triggers' function as it came.
    const isFiring = /^\{\s*"trigger"\s*:/.test(body);
    const error = isFiring ? UNMAPPED : (MessageAttributes?.[PARSE_ERROR_ATTRIBUTE]?.StringValue ?? problem);
    const letter: Letter = {
      ...blank,
      error,
      origin: 'unreadable',
      body: body.slice(0, BODY_EXCERPT_LENGTH),
    };
    return { letter, replay: { MessageBody: body } };
  }
  const { cluster } = message;
  if (message.type === 'heartbeat') {
    const error = `a heartbeat; ${REDRIVEN}`;
    return { letter: { ...blank, cluster, error, origin: 'redrive' }, replay: undefined };
  }
  const isOwn = message.type === 'dead-letter';
  const { kind, namespace, name } = message;
  const { error, failures } = isOwn ? message : { error: REDRIVEN, failures: 0 };
  // A redriven message goes back as a dead letter too: that type resets the backoff and is never obsolete.
  const MessageBody = isOwn
    ? body
    : encodeMessage({ type: 'dead-letter', ...keyOf(message), error, failures });
  return {
    letter: {
      ...blank,
      cluster,
      kind,
      namespace,
      name,
      error,
      failures,
      origin: isOwn ? 'reconcile' : 'redrive',
    },
    replay: { MessageBody, MessageGroupId: cluster },
  };
}
