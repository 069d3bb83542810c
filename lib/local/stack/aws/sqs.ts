import type { ServerResponse } from 'node:http';
import type { Message } from '@aws-sdk/client-sqs';
import { buildApp } from 'fauxqs';
import type { LocalStack } from '../template.ts';
import { REGION } from './account.ts';
import { type AwsCall, replayRequest } from './gateway.ts';
import { enforceSqsLimits } from './sqs-limits.ts';

interface QueueProperties {
  VisibilityTimeout?: number;
  MessageRetentionPeriod?: number;
  RedrivePolicy?: object;
}

export interface QueueCounts {
  name: string;
  approximateMessageCount: number;
  approximateInflightCount: number;
  approximateDelayedCount: number;
}

interface StoredMessage {
  messageId: string;
  body: string;
  sentTimestamp: number;
  messageAttributes: Message['MessageAttributes'];
}

/** What the emulator shows of a queue. */
interface Inspection {
  messages?: { ready: StoredMessage[]; delayed: StoredMessage[]; inflight: { message: StoredMessage }[] };
}

const ONLY_OLDEST = 'x-only-oldest';
const GIVES_URLS = /^(CreateQueue|GetQueueUrl|ListQueues|ListDeadLetterSourceQueues)$/;

/** The fauxqs emulator, behind the limits of SQS that it lacks. */
export class LocalSqs {
  readonly #app = buildApp({ logger: false, defaultRegion: REGION });

  async start(): Promise<void> {
    // Serializing a long queue would stall every other call to the stand-ins.
    this.#app.addHook('preSerialization', async ({ headers }, _reply, payload) => {
      if (!headers[ONLY_OLDEST]) return payload;
      const now = Date.now();
      const ages = messagesIn(payload as Inspection).map(({ sentTimestamp }) => now - sentTimestamp);
      return { age: ages.reduce((a, b) => Math.max(a, b), 0) };
    });
    await this.#app.ready();
  }

  async serve(call: AwsCall, response: ServerResponse): Promise<void> {
    enforceSqsLimits(call);
    if (!GIVES_URLS.test(call.action)) return this.#app.routing(replayRequest(call), response);
    // An SDK sends a call to the host in its queue's URL, and the emulator's `sqs.REGION.localhost` does not resolve.
    const { headers } = call.request;
    const reply = await this.#app.inject({ method: 'POST', url: '/', headers, payload: call.body });
    const { 'content-length': _length, ...replyHeaders } = reply.headers;
    response
      .writeHead(reply.statusCode, replyHeaders)
      .end(reply.body.replaceAll(/(?<="http:\/\/)sqs\.[^/"]+/g, headers.host ?? ''));
  }

  /** A call by the host itself, which passes no gateway. */
  async call<Output>(action: string, input: object): Promise<Output> {
    const headers = { 'x-amz-target': `AmazonSQS.${action}`, 'content-type': 'application/x-amz-json-1.0' };
    const reply = await this.#app.inject({
      method: 'POST',
      url: '/',
      headers,
      payload: JSON.stringify(input),
    });
    if (reply.statusCode !== 200) throw new Error(`${action} failed: ${reply.body}`);
    return reply.json<Output>();
  }

  async counts(): Promise<QueueCounts[]> {
    return (await this.#app.inject('/_fauxqs/queues')).json();
  }

  /** The messages that are waiting or in flight, read without hiding them. SQS itself has no such call. */
  async peek(queueName: string, { includeDelayed = false } = {}): Promise<Message[]> {
    const reply = await this.#app.inject(`/_fauxqs/queues/${queueName}`);
    return messagesIn(reply.json<Inspection>(), includeDelayed).map((stored) => ({
      MessageId: stored.messageId,
      Body: stored.body,
      Attributes: { SentTimestamp: `${stored.sentTimestamp}` },
      MessageAttributes: stored.messageAttributes,
    }));
  }

  /** Of the messages that are waiting or in flight, in milliseconds. It is 0 if there are none. */
  async ageOfOldest(queueName: string): Promise<number> {
    const headers = { [ONLY_OLDEST]: 'true' };
    const reply = await this.#app.inject({ url: `/_fauxqs/queues/${queueName}`, headers });
    return reply.json<{ age: number }>().age;
  }

  async createQueues(stack: LocalStack): Promise<void> {
    const queues = stack.resources<QueueProperties>('AWS::SQS::Queue');
    // Dead-letter queues first.
    queues.sort((a, b) => Number('RedrivePolicy' in a.properties) - Number('RedrivePolicy' in b.properties));
    for (const { name, properties } of queues) {
      const { VisibilityTimeout = 30, MessageRetentionPeriod = 345_600, RedrivePolicy } = properties;
      const Attributes = {
        VisibilityTimeout: `${VisibilityTimeout}`,
        MessageRetentionPeriod: `${MessageRetentionPeriod}`,
        RedrivePolicy: RedrivePolicy && JSON.stringify(RedrivePolicy),
      };
      await this.call('CreateQueue', { QueueName: name, Attributes });
    }
  }
}

function messagesIn({ messages }: Inspection, includeDelayed = false): StoredMessage[] {
  const { ready = [], delayed = [], inflight = [] } = messages ?? {};
  return [...ready, ...(includeDelayed ? delayed : []), ...inflight.map(({ message }) => message)];
}
