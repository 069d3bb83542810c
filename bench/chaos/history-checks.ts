import { parseMessage } from '../../lib/formats/parse-message.ts';
import { type Entry, historyKey, runsByKey } from './history.ts';

export interface Violation {
  check:
    | 'overlapping runs'
    | 'lost change'
    | 'lost timer'
    | 'multiplied timer'
    | 'orphaned object'
    | 'stuck finalizer'
    | 'undeserved dead letter'
    | 'killer in company'
    | 'unnamed killer'
    | 'unreported blindness'
    | 'failed join or leave'
    | 'key of a removed cluster';
  detail: string;
}

export interface DeadLetter {
  controller: string;
  body: string;
}

/** A timer is judged by this many gaps between runs. */
const GAPS = 3;
/** The emulator's timers and ours run on different clocks. */
const TIMER_SLACK_MS = 50;

export function overlaps(entries: readonly Entry[]): Violation[] {
  return [...runsByKey(entries)].flatMap(([key, runs]) =>
    runs.flatMap((run, index): Violation[] => {
      const rival = runs.slice(0, index).find(({ ended = Infinity }) => ended > run.began);
      if (!rival) return [];
      const detail = `${key}: a run began at ${run.began} in process ${run.pid}, during one in process ${rival.pid}`;
      return [{ check: 'overlapping runs', detail }];
    }),
  );
}

/** An edit is served by a whole run that saw it or a later edit, or that saw the object go. */
export function lostChanges(entries: readonly Entry[]): Violation[] {
  const runs = runsByKey(entries);
  return entries.flatMap((edit): Violation[] => {
    if (edit.type !== 'edited') return [];
    const isServed = runs.get(edit.key)?.some(({ outcome, saw, began }) => {
      if (outcome !== 'returned') return false;
      return saw?.uid === edit.uid ? saw.generation >= edit.generation : began > edit.at;
    });
    return isServed
      ? []
      : [{ check: 'lost change', detail: `${edit.key}: no run saw generation ${edit.generation}` }];
  });
}

/** With nothing else to wake it, a key that requeues goes on running, and never sooner than it asked. */
export function timerFaults(
  entries: readonly Entry[],
  keys: readonly string[],
  periodMs: number,
  quietSince: number,
): Violation[] {
  const runs = runsByKey(entries);
  return keys.flatMap((key): Violation[] => {
    const last = (runs.get(key) ?? []).filter(({ began }) => began > quietSince).slice(-GAPS - 1);
    if (last.length <= GAPS)
      return [{ check: 'lost timer', detail: `${key}: ${last.length} runs since the faults ended` }];
    const gaps = last.slice(1).map(({ began }, index) => Math.round(began - (last[index]?.ended ?? began)));
    return gaps.every((gap) => gap >= periodMs - TIMER_SLACK_MS)
      ? []
      : [
          {
            check: 'multiplied timer',
            detail: `${key}: it asks for ${periodMs} ms and got ${gaps.join(', ')}`,
          },
        ];
  });
}

/** A killer may take its batch with it once. From then on it must run alone. */
export function killersInCompany(entries: readonly Entry[]): Violation[] {
  const killed = [...runsByKey(entries).values()].flat().filter(({ outcome }) => outcome === 'killed');
  return killersIn(entries).flatMap((killer) => {
    const repeats = killed.filter(({ key }) => key === killer).slice(1);
    return killed
      .filter(({ key, pid }) => key !== killer && repeats.some((repeat) => repeat.pid === pid))
      .map(
        ({ key, pid }): Violation => ({
          check: 'killer in company',
          detail: `${key} died with ${killer} in process ${pid}`,
        }),
      );
  });
}

export function unnamedKillers(entries: readonly Entry[], letters: readonly DeadLetter[]): Violation[] {
  const named = letters.map(({ controller, body }) => {
    const { message } = parseMessage(body);
    return message?.type === 'dead-letter' && historyKey(controller, message.cluster, message);
  });
  return killersIn(entries)
    .filter((killer) => !named.includes(killer))
    .map((killer) => ({ check: 'unnamed killer', detail: `${killer} has no dead letter` }));
}

export function unreportedBlindness(entries: readonly Entry[]): Violation[] {
  return entries
    .filter((entry) => entry.type === 'unreported')
    .map(({ cluster }) => ({
      check: 'unreported blindness',
      detail: `${cluster}: no heartbeat named a kind`,
    }));
}

function killersIn(entries: readonly Entry[]): string[] {
  return entries.filter((entry) => entry.type === 'killer').map(({ key }) => key);
}

/** Only a streak of runs that really failed earns a letter. What SQS's own redrive moved has earned none. */
export function undeservedLetters(
  entries: readonly Entry[],
  letters: readonly DeadLetter[],
  streak: number,
): Violation[] {
  return letters.flatMap(({ controller, body }): Violation[] => {
    const { message } = parseMessage(body);
    if (message?.type === 'dead-letter') {
      const key = historyKey(controller, message.cluster, message);
      const failures = entries.filter((entry) => entry.type === 'failure' && entry.key === key);
      const isLast = (entry: Entry): boolean =>
        entry.type === 'failure' && entry.error.startsWith(message.error.slice(0, 200));
      if (message.failures >= streak && failures.length >= message.failures && failures.some(isLast))
        return [];
    }
    return [{ check: 'undeserved dead letter', detail: `${controller}: ${body}` }];
  });
}
