import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { RunResult } from '../../lib/runtime/scheduling/settlement.ts';
import { KEY, type Ports, Simulation, type SimulationOptions } from '../support/simulation.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 300);
const FAULTS_UNTIL = 120_000;
/** By then every message that a crash hid has come back, and every backoff has passed. */
const CALM_FROM = FAULTS_UNTIL + 200_000;

const chance = (most: number) => fc.integer({ min: 0, max: most }).map((percent) => percent / 100);
const scenarios = fc.record({
  seed: fc.nat(),
  changes: fc.array(fc.oneof(fc.nat(FAULTS_UNTIL), fc.nat(1500)), { minLength: 1, maxLength: 12 }),
  faults: fc.record({
    crash: chance(12),
    lostReply: chance(20),
    failure: chance(5),
    duplicate: chance(40),
    delay: chance(40),
  }),
  longestWorkMs: fc.constantFrom(5, 400, 4000, 12_000),
  errorRate: chance(50),
  requeueSeconds: fc.constantFrom(undefined, 5, 20, 2000),
});

/** Throws at the first of the promises that a scenario breaks. */
async function check(scenario, shortcut?: SimulationOptions['shortcut']) {
  const { changes, longestWorkMs, errorRate, requeueSeconds } = scenario;
  const settled: RunResult = requeueSeconds
    ? { outcome: 'requeue', afterSeconds: requeueSeconds }
    : { outcome: 'success' };
  const simulation: Simulation = new Simulation({
    ...scenario,
    shortcut,
    faultsUntil: FAULTS_UNTIL,
    workMs: (random) => random * (simulation.elapsed < FAULTS_UNTIL ? longestWorkMs : 100),
    result: (elapsed, random) =>
      elapsed < FAULTS_UNTIL && random < errorRate ? { outcome: 'error', error: 'failed' } : settled,
  });
  const lastChange = Math.max(...changes.map((at) => simulation.changeAt(at)));
  await simulation.runUntil(CALM_FROM);
  const calmFrom = simulation.now;
  await simulation.runUntil(CALM_FROM + 4.5 * (requeueSeconds ?? 100) * 1000);
  const { runs } = simulation;

  if (runs.some((run, index) => index > 0 && !(runs[index - 1].ended <= run.began)))
    throw new Error('overlap');
  if (!runs.some(({ began, result }) => began >= lastChange && result)) throw new Error('lost change');
  if (runs.findLast(({ result }) => result).result.outcome === 'error')
    throw new Error('lost timer: a failure was not retried');

  const calm = runs.filter(({ began }) => began >= calmFrom);
  if (!requeueSeconds) {
    if (calm.length > 0) throw new Error('multiplied timer: a settled key still runs');
    return;
  }
  if (calm.length < 3) throw new Error('lost timer');
  const gaps = calm.slice(1).map((run, index) => run.began - calm[index].ended);
  // Less what two sandboxes' clocks may differ by.
  if (gaps.some((gap) => gap < requeueSeconds * 1000 - 400)) throw new Error('multiplied timer');
  if (gaps.some((gap) => gap > requeueSeconds * 1000 + 2000)) throw new Error('late timer');
}

test('one run at a time, a run after every change, and one live timer, through any faults', async () => {
  await fc.assert(
    fc.asyncProperty(scenarios, (scenario) => check(scenario)),
    { seed: SEED, numRuns: RUNS },
  );
}, 300_000);

test('a burst of events costs a few runs, however they are duplicated, delayed and reordered', async () => {
  const bursts = fc.record({
    seed: fc.nat(),
    events: fc.integer({ min: 100, max: 400 }),
    duplicate: chance(40),
    delay: chance(40),
    workMs: fc.integer({ min: 200, max: 3000 }),
  });
  const property = fc.asyncProperty(bursts, async ({ seed, events, duplicate, delay, workMs }) => {
    const faults = { crash: 0, failure: 0, lostReply: 0.1, duplicate, delay };
    const simulation = new Simulation({
      seed,
      faults,
      faultsUntil: FAULTS_UNTIL,
      workMs: () => workMs,
      result: () => ({ outcome: 'success' }),
    });
    const changes = Array.from({ length: events }, (_, index) => simulation.changeAt((index * 500) / events));
    await simulation.runUntil(CALM_FROM);
    expect(simulation.runs.length).toBeLessThanOrEqual(6);
    expect(simulation.runs.at(-1).began).toBeGreaterThanOrEqual(changes.at(-1));
    expect(simulation.letters).toEqual([]);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS / 10 });
}, 300_000);

test('a follow-up that outlived its item counts as an event', async () => {
  const faults = { crash: 0, failure: 0, lostReply: 0, duplicate: 0, delay: 0 };
  const result = (): RunResult => ({ outcome: 'requeue', afterSeconds: 20 });
  const simulation = new Simulation({ seed: SEED, faults, faultsUntil: 0, workMs: () => 1, result });
  simulation.changeAt(0);
  await simulation.runUntil(110_000);
  simulation.table.items.clear();
  simulation.changeAt(111_000);
  await simulation.runUntil(200_000);
  // The old timer, due at 120 s, is older than the run at 111 s, so only that run's timer goes on.
  expect(
    simulation.runs.slice(6).map(({ began }) => Math.round((began - simulation.runs[0].began) / 1000)),
  ).toEqual([111, 131, 151, 171, 191]);
});

test('a long timer that outlived its item runs at its next hop, and one timer goes on', async () => {
  const faults = { crash: 0, failure: 0, lostReply: 0, duplicate: 0, delay: 0 };
  const result = (): RunResult => ({ outcome: 'requeue', afterSeconds: 5000 });
  const simulation = new Simulation({ seed: SEED, faults, faultsUntil: 0, workMs: () => 1, result });
  simulation.changeAt(0);
  await simulation.runUntil(10_000);
  simulation.table.items.clear();
  await simulation.runUntil(6_000_000);
  const [first] = simulation.runs;
  expect(simulation.runs.map(({ began }) => Math.round((began - first.began) / 10_000))).toEqual([
    0, 90, 590,
  ]);
});

function releaseBeforeSending({ table, queue }: Ports): Ports {
  let isRunning = false;
  const held = [];
  return {
    queue: {
      ...queue,
      send: async (...args) => void (isRunning ? held.push(args) : await queue.send(...args)),
    },
    table: {
      ...table,
      async acquire(key, claim) {
        const reply = await table.acquire(key, claim);
        isRunning = reply.item.holder === claim.holder;
        return reply;
      },
      async release(...args) {
        const released = await table.release(...args);
        for (const [message, delay] of held) await queue.send(message, delay);
        return released;
      },
    },
  };
}

function markDirtyInsteadOfSending() {
  let isDirty = false;
  return ({ table, queue }: Ports): Ports => {
    let isContended = false;
    return {
      queue: {
        ...queue,
        async send(message, delay) {
          if (isContended) isDirty = true;
          else await queue.send(message, delay);
        },
      },
      table: {
        ...table,
        async acquire(key, claim) {
          const reply = await table.acquire(key, claim);
          isContended = reply.item.holder !== claim.holder;
          return reply;
        },
        async release(...args) {
          const released = await table.release(...args);
          if (isDirty) await queue.send({ type: 'event', ...KEY }, 0);
          isDirty = false;
          return released;
        },
      },
    };
  };
}

function dropFollowUpOnceALaterRunStarted({ table, queue }: Ports): Ports {
  const acquire: Ports['table']['acquire'] = async (key, claim) => {
    const item = await table.read(key);
    return claim.after < item.run
      ? { acquired: false, item: { ...item, completed: item.run } }
      : table.acquire(key, claim);
  };
  return { queue, table: { ...table, acquire } };
}

describe('the same search finds a lost timer in each shortcut', () => {
  test.each([
    ['releasing before sending', () => releaseBeforeSending],
    ['marking the item dirty instead of sending again', markDirtyInsteadOfSending],
    ['dropping a follow-up because a later run has started', () => dropFollowUpOnceALaterRunStarted],
  ])('%s', async (_name, shortcut) => {
    const withTimers = scenarios.filter(({ requeueSeconds }) => requeueSeconds !== undefined);
    const keepsTimers = fc.asyncProperty(withTimers, (scenario) =>
      check(scenario, shortcut()).catch((error) => {
        if (error.message.startsWith('lost timer')) throw error;
      }),
    );
    const search = async () => fc.assert(keepsTimers, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    await expect(search()).rejects.toMatchObject({
      cause: { message: expect.stringMatching(/^lost timer/) },
    });
  });
});
