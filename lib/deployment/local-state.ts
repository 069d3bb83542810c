import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** `runtime.json`: how commands find the local runtime. */
export interface RuntimeState {
  v: 1;
  pid: number;
  /** Also an argument of the process, which tells it from a later one with the same id. */
  token: string;
  /** Absent while it starts. */
  ready?: { environment: Record<string, string>; tools: string };
}

export function stateDirectory(): string {
  return resolve(process.env.OUTBOARD_DIR || '.outboard');
}

export function statePath(directory: string): string {
  return join(directory, 'runtime.json');
}

export function writeState(directory: string, state: RuntimeState): void {
  const draft = `${statePath(directory)}.${state.pid}`;
  writeFileSync(draft, JSON.stringify(state), { mode: 0o600 });
  renameSync(draft, statePath(directory));
}

/** The state of the runtime in this folder, if one is running. */
export function runningState(directory: string = stateDirectory()): RuntimeState | undefined {
  let state: RuntimeState;
  try {
    state = JSON.parse(readFileSync(statePath(directory), 'utf8'));
  } catch {
    return undefined;
  }
  return isRunning(state) ? state : undefined;
}

export function isRunning({ pid, token }: RuntimeState): boolean {
  try {
    const commandLine = existsSync('/proc/self/cmdline')
      ? readFileSync(`/proc/${pid}/cmdline`, 'utf8')
      : spawnSync('ps', ['-ww', '-o', 'args=', '-p', `${pid}`], { encoding: 'utf8' }).stdout;
    return commandLine.includes(token);
  } catch {
    return false;
  }
}
