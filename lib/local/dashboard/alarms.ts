import type { LocalStack } from '../stack/template.ts';
import { RETENTION_MS } from './collector.ts';
import { pointsOf, type Query } from './metric-math.ts';
import { type MetricStore, windowEnding } from './metric-store.ts';

interface TemplateMetric {
  Namespace: string;
  MetricName: string;
  Dimensions?: { Name: string; Value: string }[];
}

interface AlarmProperties extends Partial<TemplateMetric> {
  AlarmDescription?: string;
  Statistic?: string;
  ExtendedStatistic?: string;
  Period?: number;
  Metrics?: {
    Id: string;
    Expression?: string;
    MetricStat?: { Metric: TemplateMetric; Period: number; Stat: string };
    ReturnData?: boolean;
  }[];
  ComparisonOperator: string;
  Threshold: number;
  EvaluationPeriods: number;
  DatapointsToAlarm?: number;
  TreatMissingData?: string;
}

export interface AlarmState {
  description: string;
  isFiring: boolean;
}

/** The template's alarms by their "M of N periods" rule. Silence before `since` is no breach. */
export function alarmStates(
  stack: LocalStack,
  arns: string[],
  store: MetricStore,
  since: number,
): AlarmState[] {
  return stack
    .resources<AlarmProperties>('AWS::CloudWatch::Alarm')
    .filter(({ name }) => arns.some((arn) => arn.endsWith(`:${name}`)))
    .map(({ name, properties }) => ({
      description: properties.AlarmDescription ?? name,
      isFiring: isFiring(properties, store, since),
    }));
}

function isFiring(alarm: AlarmProperties, store: MetricStore, since: number): boolean {
  const { Metrics = [], ComparisonOperator: operator, Threshold, EvaluationPeriods } = alarm;
  const seconds = alarm.Period ?? Metrics.find(({ MetricStat }) => MetricStat)?.MetricStat?.Period ?? 60;
  const queries = Metrics.map(
    ({ Id: id, Expression: expression = '', MetricStat: stat }): Query =>
      stat ? { id, ...queryOf(stat.Metric, stat.Stat) } : { id, expression },
  );
  const watched =
    queries[Metrics.findIndex(({ ReturnData }) => ReturnData !== false)] ??
    queryOf(alarm, alarm.Statistic ?? alarm.ExtendedStatistic ?? 'Average');

  let window = windowEnding(Date.now(), seconds * 1000, EvaluationPeriods);
  let points = pointsOf(watched, queries, store, window);
  // An alarm that ignores missing data keeps the state of the last window that had any.
  const oldest = Math.max(since, Date.now() - RETENTION_MS);
  while (alarm.TreatMissingData === 'ignore' && window.start > oldest && points.every(isMissing)) {
    window = { ...window, start: window.start - window.periodMs };
    points = pointsOf(watched, queries, store, window);
  }

  const breaches = points.filter((value, index) => {
    if (value === undefined)
      return alarm.TreatMissingData === 'breaching' && window.start + index * window.periodMs >= since;
    if (value === Threshold) return operator.includes('OrEqual');
    return operator.startsWith(value > Threshold ? 'Greater' : 'Less');
  });
  return breaches.length >= (alarm.DatapointsToAlarm ?? EvaluationPeriods);
}

function isMissing(value: number | undefined): boolean {
  return value === undefined;
}

function queryOf(
  { Namespace = '', MetricName = '', Dimensions = [] }: Partial<TemplateMetric>,
  statistic: string,
): Query {
  const dimensions = Object.fromEntries(Dimensions.map(({ Name, Value }) => [Name, Value]));
  return { statistic, metric: { namespace: Namespace, name: MetricName, dimensions } };
}
