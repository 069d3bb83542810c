import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type Cause, mergeOrigins, type Origin } from '../../lib/formats/cause.ts';
import { CRASH_ERROR, crashState } from '../../lib/runtime/scheduling/crashes.ts';
import { isHotLoop } from '../../lib/runtime/scheduling/hot-loop.ts';
import { KEY, Simulation, type SimulationOptions } from '../support/simulation.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 300);
const NO_FAULTS = { crash: 0, failure: 0, lostReply: 0, duplicate: 0, delay: 0 };
const OURS = 'controller';

const simulate = (options: Partial<SimulationOptions>) =>
  new Simulation({
    seed: SEED,
    faults: NO_FAULTS,
    faultsUntil: 0,
    workMs: () => 40,
    result: () => ({ outcome: 'success' }),
    ...options,
  });
const causeOf = (version: number, fields: Partial<Cause> = {}): Cause => ({
  kind: 'ConfigMap',
  change: 'content',
  uid: 'child',
  resourceVersion: `${version}`,
  manager: OURS,
  ...fields,
});
const writeOf = (version: number, fields = {}) => ({
  uid: 'child',
  resourceVersion: `${version}`,
  manager: OURS,
  changed: true,
  ...fields,
});

describe('skipping echoes', () => {
  const chance = (most: number) => fc.integer({ min: 0, max: most }).map((percent) => percent / 100);
  const scenarios = fc.record({
    seed: fc.nat(),
    changes: fc.array(fc.tuple(fc.nat(2_000), fc.constantFrom('edit', 'edit', 'deletion', 'relist')), {
      maxLength: 6,
    }),
    faults: fc.record({
      crash: chance(3),
      lostReply: chance(10),
      failure: chance(3),
      duplicate: chance(30),
      delay: chance(10),
    }),
    workMs: fc.constantFrom(20, 400, 1_500),
    mergeMs: fc.constantFrom(1, 300, 1_000),
  });

  /** A key writes a child that somebody else changes too. The forwarder takes every change for the key's own. */
  async function check({ changes, workMs, mergeMs, ...scenario }, mistake?: string) {
    let version = 0;
    let lastChange = 0;
    let pending: Origin[] = [];
    const flush = () => {
      const merged = mistake === 'merge' ? pending.at(-1) : mergeOrigins(pending);
      pending = [];
      simulation.report(merged);
    };
    const notice = (cause: Cause) => {
      if (pending.push({ causes: [cause] }) === 1) simulation.at(simulation.elapsed + mergeMs, flush);
    };
    const simulation = simulate({
      ...scenario,
      faultsUntil: 60_000,
      skipEchoes: true,
      workMs: () => workMs,
      write(random) {
        if (random < 0.5) return [writeOf(version, { changed: mistake === 'no-op' })];
        notice(causeOf(++version));
        return [writeOf(version)];
      },
    });
    simulation.changeAt(0);
    for (const [at, sort] of changes) {
      simulation.at(at, () => {
        lastChange = simulation.now;
        if (sort === 'edit') return notice(causeOf(++version));
        // These stand for a change that the watch missed, and carry the last version that is known.
        const change = mistake === 'list' ? 'content' : sort === 'relist' ? 'relist' : 'deleted';
        notice(causeOf(version, { change }));
      });
    }
    await simulation.runUntil(400_000);
    const { runs } = simulation;
    if (!runs.some(({ began, result }) => began >= lastChange && result)) throw new Error('lost change');
    if (!runs.at(-1).result) throw new Error('a run that crashed was not run again');
  }

  test('loses no change and no crashed run, through any faults', async () => {
    await fc.assert(
      fc.asyncProperty(scenarios, (scenario) => check(scenario)),
      { seed: SEED, numRuns: RUNS },
    );
  }, 300_000);

  test.each([
    ['a write that changed nothing counts as ours', 'no-op'],
    ['a merge keeps only its last cause', 'merge'],
    ['a deletion or a relist may be an echo', 'list'],
  ])('the same search finds a lost change if %s', async (_name, mistake) => {
    const property = fc.asyncProperty(scenarios, (scenario) => check(scenario, mistake));
    const search = async () => fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    await expect(search()).rejects.toMatchObject({ cause: { message: 'lost change' } });
  });

  test.each([
    ['an echo', { causes: [causeOf(1)] }, true, 1],
    ['an echo and more', { causes: [causeOf(1)], more: true }, true, 2],
    ['an echo, for a controller that has not asked to skip them', { causes: [causeOf(1)] }, undefined, 2],
  ])('%s', async (_name, origin, skipEchoes, runs) => {
    const simulation = simulate({ skipEchoes, write: () => [writeOf(1)] });
    simulation.changeAt(0);
    simulation.at(1_000, () => simulation.report(origin));
    await simulation.runUntil(60_000);
    expect(simulation.runs).toHaveLength(runs);
  });

  test('the write of a run that crashed is no echo, and nor is any other until the key has run again', async () => {
    const simulation = simulate({
      skipEchoes: true,
      write(_random, die) {
        if (simulation.runs.length === 2) die();
        return [writeOf(simulation.runs.length)];
      },
    });
    simulation.changeAt(0);
    simulation.changeAt(1_000);
    simulation.at(20_000, () => simulation.report({ causes: [causeOf(1)] }));
    simulation.at(25_000, () => simulation.report({ causes: [causeOf(2)] }));
    // The crashed run's own message returns only after a minute.
    await simulation.runUntil(30_000);
    expect(simulation.runs.map(({ result }) => result?.outcome)).toEqual([
      'success',
      undefined,
      'success',
      'success',
    ]);
  });
});

describe('the hot-loop guard', () => {
  /** Each run writes anew, and `react` says what the forwarder then reports. */
  async function play(react: (version: number) => Cause, write = {}) {
    let version = 0;
    const simulation = simulate({
      write() {
        version += 2;
        const cause = react(version);
        simulation.at(simulation.elapsed + 100, () => simulation.report({ causes: [cause] }));
        return [writeOf(version, write)];
      },
    });
    simulation.changeAt(0);
    await simulation.runUntil(300_000);
    return { simulation, isSlowed: isHotLoop(await simulation.table.read(KEY)) };
  }

  test.each([
    ['its own annotation', (version) => causeOf(version, { change: 'annotations' }), { changed: false }],
    [
      'a write whose manager is unknown',
      (version) => causeOf(version, { manager: undefined }),
      { changed: false },
    ],
    [
      "the reaction to a child's new spec",
      (version) => causeOf(version + 1, { manager: 'other' }),
      { steers: true },
    ],
  ])('slows a key that is woken by %s', async (_name, react, write) => {
    const { simulation, isSlowed } = await play(react, write);
    expect(isSlowed).toBe(true);
    expect(simulation.runs.length).toBeLessThan(45);
  });

  test.each([
    ['reports it', (version) => causeOf(version + 1, { change: 'status', manager: 'other' })],
    [
      'got its version from a write that changed nothing',
      (version) => causeOf(version, { manager: 'other' }),
    ],
  ])("leaves alone a key that is woken by its child's progress and %s", async (_name, react) => {
    const { simulation, isSlowed } = await play(react, { changed: false, steers: true });
    expect(isSlowed).toBe(false);
    expect(simulation.runs.length).toBeGreaterThan(1_000);
  });

  test('lets an edit through at once', async () => {
    const { simulation } = await play((version) => causeOf(version));
    const { leaseEnd } = await simulation.table.read(KEY);
    // Into the first seconds of the next cool-down.
    await simulation.runUntil(simulation.elapsed + leaseEnd - simulation.now + 3_000);
    expect((await simulation.table.read(KEY)).leaseEnd - simulation.now).toBeGreaterThan(20_000);
    const editedAt = simulation.now;
    simulation.report({ causes: [causeOf(1, { uid: 'owner', change: 'spec', manager: 'kubectl' })] });
    await simulation.runUntil(simulation.elapsed + 200);
    expect(simulation.runs.at(-1).began).toBeGreaterThan(editedAt);
  });
});

test('a key that kills its sandbox runs alone from then on, backs off, gets one dead letter, and recovers', async () => {
  let isMended = false;
  const simulation = simulate({
    write(_random, die) {
      if (!isMended) die();
      return [];
    },
  });
  simulation.changeAt(0);
  await simulation.runUntil(600_000);
  const [, ...later] = simulation.runs;
  expect(later.every(({ isAlone }) => isAlone)).toBe(true);
  // The lease of 13 s, then at least three quarters of the longest backoff.
  expect(later.at(-1).began - later.at(-2).began).toBeGreaterThan(13_000 + 22_000);
  expect(simulation.letters).toMatchObject([{ error: CRASH_ERROR, failures: 5 }]);
  expect(crashState(await simulation.table.read(KEY), simulation.now)).toBe('crashing');

  isMended = true;
  await simulation.runUntil(700_000);
  const item = await simulation.table.read(KEY);
  expect([item.failures, crashState(item, simulation.now)]).toEqual([0, undefined]);
});

test('a killer that now and then fails before it gets to kill still runs alone', async () => {
  const simulation = simulate({
    write(random, die) {
      if (random < 0.5) die();
      return [];
    },
    result: () => ({ outcome: 'error', error: 'the API server is down' }),
  });
  simulation.changeAt(0);
  await simulation.runUntil(1_200_000);
  const later = simulation.runs.slice(simulation.runs.findIndex(({ result }) => !result) + 1);
  expect(later.filter(({ result }) => result).length).toBeGreaterThan(5);
  expect(later.filter(({ isAlone }) => !isAlone)).toEqual([]);
});

test('a relist of an owned kind runs only a key that ran while the kind was not watched', async () => {
  const simulation = simulate({});
  const firstRun = simulation.changeAt(0);
  const relist = (ifRanSince) => () =>
    simulation.report({ causes: [{ kind: 'ConfigMap', change: 'relist' }], ifRanSince });
  simulation.at(20_000, relist(firstRun + 10_000));
  await simulation.runUntil(30_000);
  expect(simulation.runs).toHaveLength(1);
  simulation.at(40_000, relist(firstRun));
  await simulation.runUntil(50_000);
  expect(simulation.runs).toHaveLength(2);
});
