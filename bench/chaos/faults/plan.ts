import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_SKEW_MS, LEASE_MARGIN_MS } from '../../../lib/runtime/scheduling/protocol.ts';
import type { Random } from '../random.ts';
import type { Rig } from '../rig.ts';
import { blindWatches } from './blindness.ts';
import { addKiller } from './killers.ts';
import { TRAPS, type TrapName } from './traps.ts';

interface Fault {
  name: string;
  /** How many a round has. */
  times: number;
  /** It makes the forwarder send every key again, which would hide a change that was lost before it. */
  resends?: boolean;
  /** It takes a good part of a round to play out. */
  isSlow?: boolean;
  /** Makes its choices before its first `await`, and calls `struck` if it takes effect. */
  strike(rig: Rig, random: Random, struck: () => void): void | Promise<void>;
}

const MIN_PAUSE_MS = 250;
const MAX_PAUSE_MS = 1_500;
const RUNS_PER_FAULT = 3;

const trap = (name: TrapName, times: number): Fault => ({
  name,
  times,
  strike: (rig, random, struck) => rig.traps.set(name, random.between(1, TRAPS[name].maxCalls), struck),
});

const FAULTS: Fault[] = [
  trap('throttle SQS', 7),
  trap('throttle DynamoDB', 8),
  trap('drop SQS replies', 7),
  trap('drop DynamoDB replies', 8),
  trap('drop API server replies', 8),
  trap('answer with a false 404', 6),
  trap("drop an invocation's reply", 4),
  trap('duplicate deliveries', 9),
  trap('delay deliveries', 7),
  trap('reorder deliveries', 7),
  trap('kill sandboxes at an AWS call', 4),
  {
    name: 'kill a sandbox in a reconcile',
    times: 5,
    async strike(rig, random, struck) {
      const choice = random.between(0, 999);
      for (let tries = 0; tries < 10; tries++, await sleep(100)) {
        const { reconciling } = rig;
        const victim = reconciling[choice % reconciling.length];
        victim?.signal('SIGKILL');
        if (victim) return struck();
      }
    },
  },
  {
    name: 'skew a clock',
    times: 8,
    strike(rig, random, struck) {
      const choice = random.between(0, 999);
      // Ahead of SQS by less than the one margin, and apart from each other by less than the other.
      const skewMs = random.chance(50)
        ? random.between(150, DEFAULT_SKEW_MS - 10)
        : -random.between(1, LEASE_MARGIN_MS / 2);
      const sandbox = rig.sandboxes[choice % rig.sandboxes.length];
      if (!sandbox) return;
      rig.skew(sandbox, skewMs);
      struck();
    },
  },
  {
    name: 'stall watches',
    times: 3,
    strike(rig, random, struck) {
      if (random.pick(rig.sites).proxy.stallWatches()) struck();
    },
  },
  { name: 'add a killer key', times: 2, isSlow: true, strike: addKiller },
  { name: 'blind the watches', times: 1, isSlow: true, strike: blindWatches },
  {
    name: 'compact etcd',
    times: 3,
    resends: true,
    async strike(rig, random, struck) {
      const { etcdUrl } = random.pick(rig.sites).cluster;
      const call = (path: string, body: object): Promise<Response> =>
        fetch(`${etcdUrl}/v3/kv/${path}`, { method: 'POST', body: JSON.stringify(body) });
      const { header } = (await (await call('range', { key: btoa('/') })).json()) as {
        header: { revision: string };
      };
      if ((await call('compaction', { revision: header.revision, physical: true })).ok) struck();
    },
  },
  {
    name: 'kill the forwarder',
    times: 2,
    resends: true,
    strike(rig, random, struck) {
      const { process: running } = random.pick(rig.sites).forwarder;
      if (!running?.isRunning) return;
      running.signal('SIGKILL');
      struck();
    },
  },
  {
    name: 'kill the API server',
    times: 1,
    resends: true,
    async strike(rig, random, struck) {
      const { cluster } = random.pick(rig.sites);
      await cluster.killApiServer();
      struck();
      await cluster.startApiServer();
      // As one that has lost its lease would. A garbage collector that only relists misses the deletion of an owner
      // that was made anew under the same name, and never collects its children.
      await cluster.restartControllerManager();
    },
  },
];

export const FAULT_NAMES = FAULTS.map(({ name }) => name);

/** Strikes with a hundred faults in the seed's order, and returns when every server is back. */
export async function playFaults(rig: Rig, random: Random): Promise<void> {
  const deck = FAULTS.flatMap((fault) => Array<Fault>(fault.times).fill(fault));
  const isEarly = ({ resends, isSlow }: Fault): boolean => Boolean(resends || isSlow);
  const others = random.shuffled(deck.filter((fault) => !isEarly(fault)));
  const late = others.splice(0, deck.length / 2);
  const early = random.shuffled([...others, ...deck.filter(isEarly)]);

  const strikes: Promise<unknown>[] = [];
  const errors: unknown[] = [];
  for (const { name, strike } of [...early, ...late]) {
    const striking = strike(rig, random, () => rig.history.record({ type: 'fault', name }));
    strikes.push(Promise.resolve(striking).catch((error) => errors.push(error)));
    await pause(rig);
  }
  await Promise.all(strikes);
  if (errors.length > 0) throw errors[0];
}

/** Paced by work done, so that a slow machine does not spend all its faults on a few runs. */
async function pause(rig: Rig): Promise<void> {
  const wanted = rig.finishedRuns + RUNS_PER_FAULT;
  const limit = Date.now() + MAX_PAUSE_MS;
  await sleep(MIN_PAUSE_MS);
  while (rig.finishedRuns < wanted && Date.now() < limit) await sleep(25);
}
