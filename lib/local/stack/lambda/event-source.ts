import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from '@aws-sdk/client-sqs';
import type { SQSBatchResponse } from 'aws-lambda';
import { messageOf } from '../../../kube/errors.ts';
import { REGION } from '../aws/account.ts';
import type { LocalSqs } from '../aws/sqs.ts';
import type { LocalFunction } from './function.ts';

export interface EventSourceSpec {
  id: string;
  queueArn: string;
  queueUrl: string;
  batchSize: number;
  maxConcurrency: number;
  reportsItemFailures: boolean;
}

/** A stand-in for Lambda's event source mapping: it polls a queue, invokes, and deletes what succeeded. */
export class EventSource {
  enabled = true;
  /** It is disabled, and its last poll has ended. */
  isResting = false;
  /** What AWS would bill so far, less the polls that found nothing. */
  readonly usage = { requests: 0, invocations: 0, billedMs: 0 };
  readonly spec: EventSourceSpec;
  readonly target: LocalFunction;
  readonly #sqs: LocalSqs;
  readonly #inFlight = new Set<Promise<void>>();

  constructor(spec: EventSourceSpec, sqs: LocalSqs, target: LocalFunction) {
    this.spec = spec;
    this.#sqs = sqs;
    this.target = target;
  }

  async poll(signal: AbortSignal): Promise<void> {
    const { queueUrl, batchSize, maxConcurrency } = this.spec;
    while (!signal.aborted) {
      if (this.#inFlight.size >= maxConcurrency) await Promise.race(this.#inFlight);
      this.isResting = !this.enabled;
      if (this.isResting) {
        await sleep(50);
        continue;
      }
      const { Messages = [] } = await this.#sqs.call<{ Messages?: Message[] }>('ReceiveMessage', {
        QueueUrl: queueUrl,
        MaxNumberOfMessages: batchSize,
        WaitTimeSeconds: 1,
        MessageSystemAttributeNames: ['All'],
      });
      if (Messages.length === 0 || signal.aborted) continue;
      this.usage.requests++;
      if (!this.enabled) {
        await this.#onEach('ChangeMessageVisibilityBatch', Messages, { VisibilityTimeout: 0 });
        continue;
      }
      // One cold start at a time: a machine has far fewer cores than a function has sandboxes.
      const started = Promise.withResolvers<void>();
      const delivery = this.#deliver(Messages, started.resolve).finally(() =>
        this.#inFlight.delete(delivery),
      );
      this.#inFlight.add(delivery);
      await Promise.race([started.promise, delivery]);
    }
  }

  async #deliver(messages: Message[], onStart: () => void): Promise<void> {
    const Records = messages.map((message) => ({
      messageId: message.MessageId,
      receiptHandle: message.ReceiptHandle,
      body: message.Body,
      md5OfBody: message.MD5OfBody,
      attributes: message.Attributes,
      messageAttributes: {},
      eventSource: 'aws:sqs',
      eventSourceARN: this.spec.queueArn,
      awsRegion: REGION,
    }));
    let response: Partial<SQSBatchResponse> | undefined;
    const began = performance.now();
    try {
      response = (await this.target.invoke({ Records }, onStart)) as typeof response;
    } catch {
      // The function has logged it. As on Lambda, the batch comes back when its visibility ends.
      return;
    } finally {
      this.usage.invocations++;
      this.usage.billedMs += Math.ceil(performance.now() - began);
    }
    const failed = this.spec.reportsItemFailures
      ? (response?.batchItemFailures ?? []).map((item) => item.itemIdentifier)
      : [];
    if (failed.some((id) => !messages.some(({ MessageId }) => MessageId === id))) return;
    const succeeded = messages.filter(({ MessageId = '' }) => !failed.includes(MessageId));
    await this.#onEach('DeleteMessageBatch', succeeded).catch((error) => console.error(messageOf(error)));
  }

  async #onEach(action: string, messages: Message[], fields: object = {}): Promise<void> {
    const Entries = messages.map(({ ReceiptHandle }, index) => ({
      Id: `${index}`,
      ReceiptHandle,
      ...fields,
    }));
    if (Entries.length === 0) return;
    this.usage.requests++;
    await this.#sqs.call(action, { QueueUrl: this.spec.queueUrl, Entries });
  }
}
