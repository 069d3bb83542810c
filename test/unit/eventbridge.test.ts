import { expect, test } from 'vitest';
import { readLetter } from '../../lib/deployment/dead-letters/letter.ts';
import { parseSchedule } from '../../lib/formats/schedule.ts';
import { timerFor } from '../../lib/local/stack/aws/eventbridge/eventbridge-stand-in.ts';
import { matchesPattern } from '../../lib/local/stack/aws/eventbridge/pattern.ts';

const event = {
  source: 'aws.ecr',
  resources: ['a', 'b'],
  detail: { tag: 'V1.2', size: 5, ip: '10.0.0.7', none: null, items: [{ id: 1 }, { id: 2 }] },
};

test.each([
  [
    { source: ['aws.s3', 'aws.ecr'], resources: ['b'] },
    { source: ['aws.ecr'], resources: ['c'] },
  ],
  [{ detail: { tag: [{ prefix: 'V1' }] } }, { detail: { tag: [{ prefix: 'v1' }] } }],
  [
    { detail: { tag: [{ prefix: { 'equals-ignore-case': 'v1' } }] } },
    { detail: { tag: [{ suffix: '.3' }] } },
  ],
  [{ detail: { tag: [{ wildcard: 'V*.2' }] } }, { detail: { tag: [{ wildcard: 'V..*' }] } }],
  [
    { detail: { size: [{ numeric: ['>', 0, '<=', 5] }] } },
    { detail: { size: [{ numeric: ['>', 0, '<', 5] }] } },
  ],
  [{ detail: { size: [{ 'anything-but': [4, 6] }] } }, { detail: { absent: [{ 'anything-but': 4 }] } }],
  [{ detail: { ip: [{ cidr: '10.0.0.0/24' }] } }, { detail: { ip: [{ cidr: '10.0.1.0/24' }] } }],
  [{ detail: { absent: [{ exists: false }], none: [null] } }, { detail: [{ exists: true }] }],
  [{ detail: { items: { id: [2] } } }, { detail: { size: ['5'] } }],
  [{ $or: [{ source: ['x'] }, { resources: ['a'] }] }, { $or: [{ source: ['x'] }, { resources: ['x'] }] }],
])('%j matches, and %j does not', (matching, other) => {
  expect(matchesPattern(matching, event)).toBe(true);
  expect(matchesPattern(other, event)).toBe(false);
});

test.each([
  'rate(1 minutes)',
  'rate(2 hour)',
  'rate(30 seconds)',
  '0 3 * * *',
  'cron(0 3 * * *)',
  'cron(0 3 * * * *)',
])('%s is refused', (expression) => expect(() => parseSchedule(expression)).toThrow('is not a schedule'));

test.each([
  ['cron(0 3 ? * 1 *)', '2030-01-06T03:00:00.000Z'],
  ['cron(0/15 8 L * ? 2031)', '2031-01-31T08:00:00.000Z'],
  ['cron(30 9 ? * MON-FRI *)', '2030-01-01T09:30:00.000Z'],
])('%s first fires at %s', (expression, time) => {
  const timer = timerFor(expression, () => undefined);
  expect(timer.nextRun(new Date('2030-01-01Z')).toISOString()).toBe(time);
  timer.stop();
});

test('the dead letter of an event that was not mapped says so', () => {
  const errorOf = (body) => readLetter('tile', { Body: JSON.stringify(body) }).letter.error;
  expect(errorOf({ trigger: 0, event: { source: 'shop' } })).toContain("a trigger's map failed");
  expect(errorOf({ other: 0 })).not.toContain('trigger');
});
