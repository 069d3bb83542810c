import { describe, expect, test } from 'vitest';
import {
  killersInCompany,
  lostChanges,
  overlaps,
  timerFaults,
  undeservedLetters,
  unnamedKillers,
} from '../../bench/chaos/history-checks.ts';
import { encodeMessage } from '../../lib/formats/message.ts';

const key = 'plain local default/it';
const run = (began, ended, { failed = false, ...fields } = {}) => [
  { at: began, type: 'began', key, run: `${began}`, pid: began, ...fields },
  ...(ended ? [{ at: ended, type: 'ended', run: `${began}`, failed }] : []),
];
const history = (...parts) => parts.flat().sort((a, b) => a.at - b.at);
const checks = (violations) => violations.map(({ check }) => check);

describe('the checks of the chaos run', () => {
  test('find runs of one key that overlap, and take a death for an end', () => {
    expect(overlaps(history(run(1, 5), run(6, 9), run(2, 7, { key: 'other' })))).toEqual([]);
    expect(overlaps(history(run(1, 9), run(2, 3), run(4, 5)))).toHaveLength(2);
    expect(overlaps(history(run(1), { at: 3, type: 'died', pid: 1 }, run(4, 5)))).toEqual([]);
    expect(overlaps(history(run(1), { at: 5, type: 'died', pid: 1 }, run(4, 6)))).toHaveLength(1);
  });

  test('find an edit that no whole run saw', () => {
    const edit = { at: 10, type: 'edited', key, uid: 'u', generation: 2 };
    const saw = (generation) => ({ saw: { uid: 'u', generation } });
    const unserved = [
      run(1, 2),
      run(9, 12, saw(1)),
      run(13, 14, { ...saw(2), failed: true }),
      run(15, 0, saw(2)),
    ];
    expect(checks(lostChanges(history(edit, ...unserved)))).toEqual(['lost change']);
    expect(lostChanges(history(edit, run(11, 12, saw(3))))).toEqual([]);
    expect(lostChanges(history(edit, run(11, 12)))).toEqual([]);
  });

  test('find a timer that stopped, and one that doubled', () => {
    const ticks = (...seconds) => history(...seconds.map((second) => run(second * 1000, second * 1000 + 10)));
    const judge = (entries) => checks(timerFaults(entries, [key], 2000, 10_000));
    expect(judge(ticks(11, 12, 14.1, 16.2, 18.3))).toEqual([]);
    expect(judge(ticks(5, 7.1, 9.2, 11.3))).toEqual(['lost timer']);
    expect(judge(ticks(11, 11.5, 13.1, 13.6, 15.2, 15.7))).toEqual(['multiplied timer']);
  });

  test('find a killer that takes another key with it twice, or has no dead letter', () => {
    const killer = { at: 0, type: 'killer', key };
    const death = (pid, ...keys) => [
      ...keys.flatMap((each, index) => run(pid + index, 0, { key: each, pid })),
      { at: pid + 5, type: 'died', pid },
    ];
    expect(killersInCompany(history(killer, death(10, key, 'other'), death(20, key)))).toEqual([]);
    expect(killersInCompany(history(killer, death(10, key), death(20, key, 'other')))).toHaveLength(1);

    const address = { cluster: 'local', kind: 'Plain', namespace: 'default', name: 'it' };
    const body = encodeMessage({ type: 'dead-letter', ...address, error: 'died', failures: 3 });
    expect(unnamedKillers([killer], [{ controller: 'plain', body }])).toEqual([]);
    expect(unnamedKillers([killer], [{ controller: 'other', body }])).toHaveLength(1);
  });

  test('find a dead letter that no streak of failures explains', () => {
    const address = { cluster: 'local', kind: 'Plain', namespace: 'default', name: 'it' };
    const letter = { type: 'dead-letter', ...address, error: 'down', failures: 2 };
    const failure = { at: 1, type: 'failure', key, error: 'down' };
    const judge = (entries, message) =>
      undeservedLetters(entries, [{ controller: 'plain', body: encodeMessage(message) }], 2);
    expect(judge([failure, failure], letter)).toEqual([]);
    expect(judge([failure], letter)).toHaveLength(1);
    expect(judge([failure, failure], { type: 'follow-up', ...address, after: 1 })).toHaveLength(1);
  });
});
