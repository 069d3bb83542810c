import { appendFileSync, readFileSync } from 'node:fs';
import type { ObjectName } from 'outboard';

/** An object as a run found it or as an edit left it. */
export interface Version {
  uid: string;
  generation: number;
}

export type Happening =
  | { type: 'began'; key: string; run: string; pid: number; saw?: Version }
  | { type: 'ended'; run: string; failed: boolean }
  | { type: 'died'; pid: number }
  /** The runtime counted a run as failed. It may have failed before the controller was called. */
  | { type: 'failure'; key: string; error: string }
  | ({ type: 'edited'; key: string } & Version)
  /** Every reconcile of this key kills its sandbox, or leaves a promise rejected. */
  | { type: 'killer'; key: string }
  /** No heartbeat said in time that this cluster's watches were blind. */
  | { type: 'unreported'; cluster: string }
  | { type: 'fault'; name: string };

export type Entry = Happening & { at: number };

/** Milliseconds on the machine's monotonic clock, which all processes share and no fault skews. */
export function monotonicNow(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

export function historyKey(controller: string, cluster: string, { namespace, name }: ObjectName): string {
  return `${controller} ${cluster} ${namespace}/${name}`;
}

/** One file that the sandboxes and the driver append to. It owes nothing to the table that it is to judge. */
export class History {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** Synchronous, so that a kill right after it loses nothing. */
  record(happening: Happening): void {
    appendFileSync(this.path, `${JSON.stringify({ at: monotonicNow(), ...happening })}\n`);
  }

  read(): Entry[] {
    const lines = readFileSync(this.path, 'utf8').split('\n').slice(0, -1);
    return lines.map((line): Entry => JSON.parse(line)).sort((a, b) => a.at - b.at);
  }
}

export interface Run {
  key: string;
  pid: number;
  saw?: Version;
  began: number;
  /** When it returned, threw or died with its sandbox. Undefined while it runs. */
  ended?: number;
  outcome?: 'returned' | 'threw' | 'killed';
}

/** Each key's runs, in the order that they began. */
export function runsByKey(entries: readonly Entry[]): Map<string, Run[]> {
  const runs = new Map<string, Run>();
  for (const entry of entries) {
    if (entry.type === 'began')
      runs.set(entry.run, { key: entry.key, pid: entry.pid, saw: entry.saw, began: entry.at });
    if (entry.type === 'ended')
      Object.assign(runs.get(entry.run) ?? {}, {
        ended: entry.at,
        outcome: entry.failed ? 'threw' : 'returned',
      });
    if (entry.type !== 'died') continue;
    for (const run of runs.values()) {
      if (run.pid === entry.pid && !run.outcome) Object.assign(run, { ended: entry.at, outcome: 'killed' });
    }
  }
  return Map.groupBy(runs.values(), ({ key }) => key);
}
