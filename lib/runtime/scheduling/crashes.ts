import type { KeyItem } from '../../formats/key-item.ts';

// A key that kills its sandbox takes its batch with it, and nothing says which of them it was. So every key whose
// run never completed is a suspect, and runs in an invocation of its own until one of its runs succeeds.

export const CRASH_ERROR =
  'its sandbox died while it ran alone; look for too little memory, process.exit, an uncaught exception or an endless loop';

export type CrashStep =
  | 'run'
  /** A suspect among other keys: give the lease back and ask for an invocation of its own. */
  | 'isolate'
  /** A suspect with the sandbox to itself: note that in the item, then run. */
  | 'run-alone'
  /** It ran alone and never completed: record that run as a failure. */
  | 'record-crash';

/** What to do with a key that has just been acquired. */
export function crashStep({ run, completed, soloRun, failures }: KeyItem, isAlone: boolean): CrashStep {
  if (soloRun > completed) return 'record-crash';
  // A run that failed may have stopped short of the code that kills.
  const failedAlone = soloRun === completed && failures > 0;
  if (completed === run - 1 && !failedAlone) return 'run';
  return isAlone ? 'run-alone' : 'isolate';
}

/** `crashing`: it killed a sandbox that it had to itself. `interrupted`: its last run never completed. */
export function crashState(item: KeyItem, now: number): 'crashing' | 'interrupted' | undefined {
  if (item.lastError === CRASH_ERROR) return 'crashing';
  if (item.completed === item.run || item.leaseEnd >= now) return undefined;
  return item.soloRun > item.completed ? 'crashing' : 'interrupted';
}
