import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  type AlarmProps,
  ComparisonOperator,
  MathExpression,
  type Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { MAX_DELAY_SECONDS } from '../../lib/runtime/scheduling/protocol.ts';
import type { AdmissionFunction } from '../compute/admission.ts';
import type { ControllerFunction } from '../compute/controller-function.ts';
import { type ControllerMetric, controllerMetric, PERIOD } from './metrics.ts';

type RunbookEntry =
  'Admission' | 'Crashes' | 'Dead letters' | 'Queue age' | 'Error rate' | 'Silent forwarder';

const LONG_PERIOD = Duration.minutes(5);
const BACKLOG_SECONDS = 3_600;
const ERROR_PERCENT = 25;
/** Counted as successes, so that one failing key of an idle controller is not a rate of 100%. */
const ASSUMED_SUCCESSES = 20;

/** Dead letters, queue age, error rate and crashes. An idle queue or function reports nothing, which is no fault. */
export function controllerAlarms(source: ControllerFunction): Alarm[] {
  const { name } = source.controller;
  const alarm = (id: string, props: AlarmProps): Alarm =>
    new Alarm(source, id, { treatMissingData: TreatMissingData.NOT_BREACHING, ...props });
  // A timer can be this old with nothing wrong: the longest delay, then one delivery to a sandbox that died.
  const oldestSeconds = MAX_DELAY_SECONDS + source.visibilitySeconds;
  // A message that kills its sandbox does so once for each visibility timeout. This window always holds two.
  const crashMinutes = Math.ceil((2 * source.visibilitySeconds + source.settings.timeoutSeconds) / 60) + 2;
  return [
    alarm('DeadLettersAlarm', {
      alarmDescription: described(`Controller ${name} has dead letters.`, 'Dead letters'),
      metric: source.deadLetterQueue.metricApproximateNumberOfMessagesVisible({ period: PERIOD }),
      threshold: 1,
      // Listing the letters hides them for a moment, which must not clear the alarm.
      evaluationPeriods: 5,
      datapointsToAlarm: 1,
    }),
    alarm('QueueAgeAlarm', {
      alarmDescription: described(
        `A message for controller ${name} has waited ${oldestSeconds} s or more.`,
        'Queue age',
      ),
      metric: source.queue.metricApproximateAgeOfOldestMessage({ period: PERIOD }),
      threshold: oldestSeconds,
      evaluationPeriods: 3,
    }),
    alarm('BacklogAgeAlarm', {
      alarmDescription: described(
        `The backlog of controller ${name} is an hour or more behind.`,
        'Queue age',
      ),
      metric: source.backlogQueue.metricApproximateAgeOfOldestMessage({ period: PERIOD }),
      threshold: BACKLOG_SECONDS + source.visibilitySeconds,
      evaluationPeriods: 3,
    }),
    alarm('ErrorRateAlarm', {
      alarmDescription: described(
        `${ERROR_PERCENT}% or more of the work of controller ${name} is failing.`,
        'Error rate',
      ),
      metric: errorRate(source),
      threshold: ERROR_PERCENT,
      evaluationPeriods: 3,
      datapointsToAlarm: 2,
    }),
    // A dead sandbox reports no metric of ours, and SQS leaves a message out of its age after three receives.
    alarm('CrashAlarm', {
      alarmDescription: described(`Invocations of controller ${name} crash or are throttled.`, 'Crashes'),
      metric: new MathExpression({
        expression: 'FILL(crashes, 0) + FILL(throttles, 0)',
        usingMetrics: {
          crashes: source.function.metricErrors(),
          throttles: source.function.metricThrottles(),
        },
        label: 'failed invocations',
        period: PERIOD,
      }),
      threshold: 1,
      evaluationPeriods: crashMinutes,
      datapointsToAlarm: 2,
    }),
    ...(source.admission ? [alarm('AdmissionAlarm', failingReviews(name, source.admission))] : []),
  ];
}

/** A hook that fails open admits objects unchecked, and nobody who sends a request would notice. */
function failingReviews(controller: string, admission: AdmissionFunction): AlarmProps {
  return {
    alarmDescription: described(
      `Admission or conversion by controller ${controller} fails or is throttled.`,
      'Admission',
    ),
    metric: new MathExpression({
      // Not the 4xx count, which anyone can raise by calling the public URL.
      expression: 'FILL(failures, 0) + FILL(throttles, 0)',
      usingMetrics: {
        failures: admission.function.metric('Url5xxCount', { statistic: 'Sum' }),
        throttles: admission.function.metricThrottles(),
      },
      label: 'failed reviews',
      period: PERIOD,
    }),
    threshold: 1,
    evaluationPeriods: 15,
    datapointsToAlarm: 2,
  };
}

export interface ForwarderAlarmProps {
  cluster: string;
  heartbeats: Metric;
  /** How many queues the beats rotate over. */
  queues: number;
}

/**
 * Fires when heartbeats stop, and never before the first. Silence counts as zero only after a beat in the window.
 * Once that beat has left the window there is no data, and the alarm keeps its state.
 */
export function silentForwarderAlarm(scope: Construct, props: ForwarderAlarmProps): Alarm {
  const { cluster, heartbeats, queues } = props;
  // A beat a minute goes to each queue in turn. The window outlasts a whole turn, so one working controller is enough.
  const silentPeriods = Math.ceil(queues / LONG_PERIOD.toMinutes()) + 1;
  const minutes = silentPeriods * LONG_PERIOD.toMinutes();
  return new Alarm(scope, `SilentForwarderAlarm-${cluster}`, {
    alarmDescription: described(
      `No heartbeat has come from the forwarder of cluster ${cluster} for ${minutes} minutes.`,
      'Silent forwarder',
    ),
    metric: new MathExpression({
      expression: 'IF(FILL(beats, REPEAT), FILL(beats, 0))',
      usingMetrics: { beats: heartbeats.with({ period: LONG_PERIOD }) },
      label: 'heartbeats',
      period: LONG_PERIOD,
    }),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    threshold: 1,
    evaluationPeriods: silentPeriods + 1,
    datapointsToAlarm: silentPeriods,
    treatMissingData: TreatMissingData.IGNORE,
  });
}

/** Each metric of an alarm is billed, so this counts runs by their durations. A terminal error is a dead letter. */
function errorRate(source: ControllerFunction): MathExpression {
  const count = (metric: ControllerMetric, statistic = 'Sum'): Metric =>
    controllerMetric(source, metric, { period: LONG_PERIOD, statistic });
  return new MathExpression({
    expression: `100 * (FILL(errors, 0) + FILL(returned, 0)) / (FILL(runs, 0) + FILL(returned, 0) + ${ASSUMED_SUCCESSES})`,
    usingMetrics: {
      errors: count('error'),
      returned: count('failedMessage'),
      runs: count('duration', 'SampleCount'),
    },
    label: 'error rate (%)',
    period: LONG_PERIOD,
  });
}

function described(problem: string, entry: RunbookEntry): string {
  const anchor = entry.toLowerCase().replace(' ', '-');
  return `${problem} Runbook: "${entry}" in Outboard's docs/operations.md#${anchor}`;
}
