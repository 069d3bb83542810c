import type { SQSBatchResponse, SQSRecord } from 'aws-lambda';
import type { Log } from '../../controller/context.ts';
import type { Heartbeat } from '../../formats/message.ts';
import { keyId } from '../../formats/message.ts';
import { parseMessage } from '../../formats/parse-message.ts';
import { messageOf } from '../../kube/errors.ts';
import { METRICS, type Meter } from '../../runtime/running/metrics.ts';
import type { Runner } from '../../runtime/running/runner.ts';
import { RESTLESS_LIMIT } from '../../runtime/scheduling/hot-loop.ts';
import type { Delivery } from '../../runtime/scheduling/protocol.ts';
import type { Handled, Scheduler } from '../../runtime/scheduling/scheduler.ts';
import type { SqsQueue } from '../sqs-queue.ts';

export interface BatchParts {
  scheduler: Scheduler;
  runner: Runner;
  queue: SqsQueue;
  log: Log;
  meter: Meter;
  onHeartbeat(beat: Heartbeat, sentAt: number): Promise<void>;
}

/** A throttled call should not cost six timeouts. Later receives wait that long, so an outage makes few dead letters. */
const REDELIVERY_SECONDS = [2, 10, 40];

/** Works through one invocation's messages. Keys run concurrently and fail separately. */
export async function processBatch(
  records: SQSRecord[],
  invocationEnd: number,
  parts: BatchParts,
): Promise<SQSBatchResponse> {
  const { scheduler, runner, queue, log, meter } = parts;
  const failed: SQSRecord[] = [];

  const attempt = async (affected: SQSRecord[], action: () => Promise<void>): Promise<void> => {
    try {
      await action();
    } catch (error) {
      log.error('a message goes back to the queue', {
        error: messageOf(error),
        messageIds: affected.map((r) => r.messageId),
      });
      meter.count(METRICS.failedMessage, affected.length);
      failed.push(...affected);
    }
  };

  const tasks: Promise<void>[] = [];
  const byKey = new Map<string, (Delivery & { record: SQSRecord })[]>();
  for (const record of records) {
    const { message, problem } = parseMessage(record.body);
    const sentAt = Number(record.attributes.SentTimestamp);
    if (!message) {
      log.error('a message cannot be parsed and becomes a dead letter', {
        problem,
        messageId: record.messageId,
      });
      meter.count(METRICS.deadLetter);
      tasks.push(attempt([record], () => queue.sendUnreadable(record.body, problem)));
    } else if (message.type === 'heartbeat') {
      tasks.push(attempt([record], () => parts.onHeartbeat(message, sentAt)));
    } else {
      byKey.set(keyId(message), [...(byKey.get(keyId(message)) ?? []), { message, sentAt, record }]);
    }
  }
  for (const [id, deliveries] of byKey) {
    const handle = async (): Promise<void> => {
      const outcomes = await scheduler.handle(deliveries, invocationEnd, (run) =>
        runner.run(run, invocationEnd - Date.now()),
      );
      for (const outcome of outcomes) report(id, outcome, parts);
    };
    tasks.push(
      attempt(
        deliveries.map(({ record }) => record),
        handle,
      ),
    );
  }
  await Promise.all(tasks);

  await Promise.allSettled(
    failed.map(({ receiptHandle, attributes }) => {
      const seconds = REDELIVERY_SECONDS[Number(attributes.ApproximateReceiveCount) - 1];
      return seconds && queue.redeliverAfter(receiptHandle, seconds);
    }),
  );
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

function report(id: string, handled: Handled, { log, meter }: BatchParts): void {
  if (typeof handled === 'string') {
    meter.count(METRICS[handled]);
    return;
  }
  const { restless } = handled.release;
  if (handled.letter) meter.count(METRICS.deadLetter);
  if (restless >= RESTLESS_LIMIT) meter.count(METRICS.hotLoop);
  if (restless === RESTLESS_LIMIT) log.warn('this key keeps waking itself and is being slowed', { id });
}
