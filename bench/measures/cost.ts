import type { AwsCall } from '../../lib/local/stack/aws/gateway.ts';
import type { LogEvent } from '../../lib/local/stack/lambda/logs.ts';
import { type Contender, startOutboard, withContender } from '../contenders.ts';
import { figure, short } from '../figure.ts';
import type { Measure } from '../measure.ts';
import { PRICES } from '../prices.ts';
import type { Rig } from '../rig.ts';

type Bill = Record<'sqs' | 'writes' | 'reads' | 'invocations' | 'gigabyteSeconds' | 'logBytes', number>;

const MINUTES_PER_MONTH = 30 * 24 * 60;
/** Lambda keeps up to five long polls of 20 s open on an idle queue. */
const IDLE_POLLS_PER_MINUTE = 5 * 3;

export const cost: Measure = {
  controller: 'widget',
  run: (rig, { scaled }) =>
    withContender(rig, startOutboard, async (outboard) => {
      const count = scaled(1_000);
      await rig.load('createWidgets', 'warm', count);
      // The pause leaves each reconcile alone in its batch, which is the dearest case.
      const edits = {
        prefix: 'warm',
        widgets: count,
        count: scaled(100),
        pauseMs: 30,
        field: 'revision',
      } as const;
      const { bill: alone, isFair } = await billOf(rig, outboard, () => rig.load('editInTurn', edits));
      const { bill: busy } = await billOf(rig, outboard, () => rig.load('createWidgets', 'busy', count));

      const perMillion = (bill: Bill, fair: boolean): number => priceOf(bill, fair) * 1e6;
      const logs = (bill: Bill): string =>
        `${short(bill.logBytes)} bytes, $${short(bill.logBytes * PRICES.logByte * 1e6)}`;
      return [
        figure('table writes for a plain reconcile', [alone.writes], 2),
        figure('table reads for a plain reconcile', [alone.reads], 0),
        figure('SQS requests for a plain reconcile', [alone.sqs], 3),
        figure(
          'cost of a million plain reconciles, USD',
          [perMillion(alone, isFair)],
          3,
          `of that, function time: $${short(alone.gigabyteSeconds * PRICES.gigabyteSecond * 1e6)}`,
          `with several clusters, which turns fair queues on: $${short(perMillion(alone, true))}`,
          `under load, in batches: $${short(perMillion(busy, isFair))}, at ${short(busy.sqs)} SQS requests and ${short(busy.writes)} table writes each`,
          `not included, log ingestion: ${logs(alone)} alone; ${logs(busy)} under load`,
          describeIdleMonth(rig, priceOf({ ...alone, writes: 1 }, true)),
        ),
      ];
    }),
};

/** What each reconcile of some work used. The poller's requests count, but for polls that found nothing. */
async function billOf(
  rig: Rig,
  outboard: Contender,
  work: () => Promise<unknown>,
): Promise<{ bill: Bill; isFair: boolean }> {
  await outboard.untilIdle();
  const calls: AwsCall[] = [];
  const record = (call: AwsCall): void => void calls.push(call);
  let logBytes = 0;
  const weigh = ({ message }: LogEvent): void => {
    logBytes += Buffer.byteLength(message);
  };
  const { source } = rig;
  const before = { ...source.usage, reconciles: await outboard.reconciles() };
  rig.aws.gateway.interceptors.add(record);
  rig.lambda.logs.on('line', weigh);
  await work();
  await outboard.untilIdle();
  rig.aws.gateway.interceptors.delete(record);
  rig.lambda.logs.off('line', weigh);

  const reconciles = (await outboard.reconciles()) - before.reconciles;
  const to = (service: string): AwsCall[] => calls.filter((call) => call.service === service);
  const writes = to('dynamodb').filter(({ action }) => /^(Put|Update|Delete)Item$/.test(action)).length;
  const seconds = (source.usage.billedMs - before.billedMs) / 1000;
  const bill = {
    sqs: (to('sqs').length + source.usage.requests - before.requests) / reconciles,
    writes: writes / reconciles,
    reads: (to('dynamodb').length - writes) / reconciles,
    invocations: (source.usage.invocations - before.invocations) / reconciles,
    gigabyteSeconds: (seconds * source.target.spec.memoryMb) / 1024 / reconciles,
    logBytes: logBytes / reconciles,
  };
  return { bill, isFair: to('sqs').some(({ body }) => body.includes('"MessageGroupId"')) };
}

function priceOf(bill: Bill, isFair: boolean): number {
  return (
    bill.sqs * (PRICES.sqsRequest + (isFair ? PRICES.fairQueueRequest : 0)) +
    bill.writes * PRICES.tableWrite +
    bill.reads * PRICES.tableRead +
    bill.invocations * PRICES.invocation +
    bill.gigabyteSeconds * PRICES.gigabyteSecond
  );
}

/** One controller and one cluster. The alarms and dashboards are counted in the template. */
function describeIdleMonth({ aws }: Rig, heartbeatPrice: number): string {
  const { stack } = aws.deployed;
  const alarmMetrics = stack
    .resources<{ Metrics?: { MetricStat?: object }[] }>('AWS::CloudWatch::Alarm')
    .reduce(
      (sum, { properties }) => sum + (properties.Metrics?.filter((each) => each.MetricStat).length ?? 1),
      0,
    );
  const parts = {
    polling: IDLE_POLLS_PER_MINUTE * MINUTES_PER_MONTH * PRICES.sqsRequest,
    heartbeats: MINUTES_PER_MONTH * heartbeatPrice + PRICES.metricMonth,
    alarms: alarmMetrics * PRICES.alarmMetricMonth,
    dashboard: stack.resources('AWS::CloudWatch::Dashboard').length * PRICES.dashboardMonth,
  };
  const total = Object.values(parts).reduce((sum, part) => sum + part);
  const list = Object.entries(parts).map(([name, price]) => `${name} $${price.toFixed(2)}`);
  return `idle month, one controller and one cluster: $${total.toFixed(2)} (${list.join(', ')})`;
}
