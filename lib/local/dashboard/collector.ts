import { messageOf } from '../../kube/errors.ts';
import type { LocalSqs } from '../stack/aws/sqs.ts';
import type { LogEvent } from '../stack/lambda/logs.ts';
import type { LocalStack } from '../stack/template.ts';
import { MetricStore } from './metric-store.ts';

export const RETENTION_MS = 3 * 3_600_000;
const FAILED_INVOCATION = '{"level":"ERROR","message":"the invocation failed"';

/** Does for the local runtime what feeds CloudWatch on AWS: EMF lines, SQS's own metrics, and Lambda's errors. */
export class Collector {
  readonly store = new MetricStore();
  readonly #sqs: LocalSqs;
  #functionsByGroup = new Map<string | undefined, string>();
  #workQueues: string[] = [];

  constructor(sqs: LocalSqs) {
    this.#sqs = sqs;
  }

  follow(stack: LocalStack): void {
    const functions = stack.resources<{ LoggingConfig?: { LogGroup?: string } }>('AWS::Lambda::Function');
    this.#functionsByGroup = new Map(
      functions.map(({ name, properties }) => [properties.LoggingConfig?.LogGroup, name]),
    );
    const queues = stack.resources<{ RedrivePolicy?: object }>('AWS::SQS::Queue');
    this.#workQueues = queues.filter(({ properties }) => properties.RedrivePolicy).map(({ name }) => name);
  }

  onLine({ group, timestamp, message }: LogEvent): void {
    if (message.startsWith(FAILED_INVOCATION)) {
      const dimensions = { FunctionName: this.#functionsByGroup.get(group) ?? '' };
      this.store.record({ namespace: 'AWS/Lambda', name: 'Errors', dimensions }, timestamp, [1]);
    } else if (message.includes('"_aws":{')) {
      try {
        this.store.recordEmf(message);
      } catch (error) {
        console.error(`CloudWatch would drop a metric line of ${group}: ${messageOf(error)}`);
      }
    }
  }

  async sampleQueues(): Promise<void> {
    const now = Date.now();
    for (const counts of await this.#sqs.counts()) {
      const { name: QueueName, approximateMessageCount: waiting } = counts;
      const record = (name: string, value: number): void =>
        this.store.record({ namespace: 'AWS/SQS', name, dimensions: { QueueName } }, now, [value]);
      record('ApproximateNumberOfMessagesVisible', waiting);
      record('ApproximateNumberOfMessagesNotVisible', counts.approximateInflightCount);
      record('ApproximateNumberOfMessagesDelayed', counts.approximateDelayedCount);
      if (!this.#workQueues.includes(QueueName)) continue;
      record('ApproximateAgeOfOldestMessage', Math.floor((await this.#sqs.ageOfOldest(QueueName)) / 1000));
    }
    this.store.forgetBefore(now - RETENTION_MS);
  }
}
