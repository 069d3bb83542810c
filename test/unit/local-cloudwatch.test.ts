import { describe, expect, test } from 'vitest';
import { alarmStates } from '../../lib/local/dashboard/alarms.ts';
import { runLogQuery } from '../../lib/local/dashboard/log-query.ts';
import { evaluate } from '../../lib/local/dashboard/metric-math.ts';
import { MetricStore } from '../../lib/local/dashboard/metric-store.ts';
import { LocalStack } from '../../lib/local/stack/template.ts';

const metric = { namespace: 'N', name: 'Time', dimensions: { a: '1', b: '2' } };
const window = { start: 0, periodMs: 10_000, count: 3 };
const emf = (Timestamp, Time) =>
  JSON.stringify({
    _aws: {
      Timestamp,
      CloudWatchMetrics: [{ Namespace: 'N', Dimensions: [['b', 'a']], Metrics: [{ Name: 'Time' }] }],
    },
    a: '1',
    b: '2',
    Time,
  });
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

describe('the metric store', () => {
  const store = new MetricStore();
  store.recordEmf(emf(1_000, upTo(100)));
  store.recordEmf(emf(9_000, 1_000));
  store.recordEmf(emf(20_000, 0));

  test('computes a statistic for each period, and nothing for a silent one', () => {
    expect(store.query(metric, 'Sum', window)).toEqual([5_950, undefined, 0]);
    expect(store.query(metric, 'Maximum', window)).toEqual([1_000, undefined, 0]);
    const [median, , zero] = store.query(metric, 'p50', window);
    expect(Math.abs(median - 50)).toBeLessThanOrEqual(1);
    expect(zero).toBe(0);
  });

  test('has nothing for a subset of the dimensions', () => {
    expect(store.query({ ...metric, dimensions: { a: '1' } }, 'Sum', window).filter(Boolean)).toEqual([]);
  });

  test('refuses a record that CloudWatch would drop', () => {
    for (const values of [upTo(101), 'soon'])
      expect(() => store.recordEmf(emf(0, values))).toThrow('too many');
  });
});

describe('metric math', () => {
  const compute = (expression) =>
    evaluate(expression, 3, (id) => ({ a: [1, undefined, 0], b: [3, undefined, 0] })[id]);

  test('follows precedence, fills gaps and drops a division by zero', () => {
    expect(compute('FILL(a, 5) + 2 * FILL(b, 0) - 1 - 1')).toEqual([5, 3, -2]);
    expect(compute('100 * (a) / (a + b)')).toEqual([25, undefined, undefined]);
  });

  test.each(['RATE(a)', 'a +', '(a', 'a b', 'c'])('says that it cannot compute %s', (expression) => {
    expect(() => compute(expression)).toThrow(`cannot compute ${expression}`);
  });
});

describe('an alarm', () => {
  const isFiring = (properties, values, since = 0) => {
    const store = new MetricStore();
    for (const [age, value] of values.entries())
      store.record({ ...metric, dimensions: {} }, Date.now() - age * 3_600_000, [value]);
    const Properties = {
      Namespace: 'N',
      MetricName: 'Time',
      Statistic: 'Sum',
      Period: 3_600,
      Threshold: 5,
      EvaluationPeriods: 4,
      ...properties,
    };
    const stack = new LocalStack(
      'Test',
      { Resources: { A: { Type: 'AWS::CloudWatch::Alarm', Properties } } },
      '',
    );
    return alarmStates(stack, ['arn:A'], store, since)[0].isFiring;
  };

  test('fires when enough periods breach', () => {
    const high = { ComparisonOperator: 'GreaterThanOrEqualToThreshold', DatapointsToAlarm: 2 };
    expect([isFiring(high, [5, 0, 9]), isFiring(high, [4, 0, 9])]).toEqual([true, false]);
  });

  test('takes silence for a breach only since the runtime started', () => {
    const silent = { ComparisonOperator: 'LessThanThreshold', TreatMissingData: 'breaching' };
    expect([isFiring(silent, []), isFiring(silent, [], Date.now()), isFiring(silent, [9])]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

test('a log query filters, groups, sorts and limits, and names what it cannot run', () => {
  const line = (group, fields) => ({
    group,
    timestamp: 0,
    message: JSON.stringify({ message: 'bad', ...fields }),
  });
  const events = [
    line('g', { key: 'a', error: 'once' }),
    line('g', { key: 'b', error: 'first' }),
    line('g', { key: 'b', error: 'last' }),
    line('g', { key: 'b', message: 'not bad' }),
    line('other', { key: 'b' }),
  ];
  const query =
    "SOURCE 'g' | filter message = 'bad'\n| stats count(*) as n, latest(error) as e by key | sort n desc | limit 1";
  expect(runLogQuery(query, events)).toEqual([{ key: 'b', n: 2, e: 'last' }]);
  expect(() => runLogQuery('dedup key', events)).toThrow('cannot run "dedup key"');
});
