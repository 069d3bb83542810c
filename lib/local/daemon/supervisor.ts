// The process that holds a local runtime. `supervise` starts it.
import { once } from 'node:events';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type RuntimeState, runningState, statePath, writeState } from '../../deployment/local-state.ts';
import { messageOf } from '../../kube/errors.ts';
import { PACKAGE_ROOT } from '../../toolchain/package-root.js';
import { LocalRuntime } from '../runtime.ts';
import type { SupervisorOptions, SupervisorReport } from './supervise.ts';
import { watchProject } from './watch-project.ts';

const [token = '', optionsJson = ''] = process.argv.slice(2);
const options: SupervisorOptions = JSON.parse(optionsJson);
const { directory } = options;
const state: RuntimeState = { v: 1, pid: process.pid, token };

function report(message: SupervisorReport): Promise<unknown> {
  return new Promise((resolve) =>
    process.connected ? process.send?.(message, resolve) : resolve(undefined),
  );
}

try {
  if (!runningState(directory)) rmSync(statePath(directory), { force: true });
  writeFileSync(statePath(directory), JSON.stringify(state), { flag: 'wx', mode: 0o600 });
} catch (error) {
  const isTaken = (error as NodeJS.ErrnoException).code === 'EEXIST';
  const taken = `a local runtime is already running in ${directory}; run "outboard down", or set another OUTBOARD_DIR`;
  await report({ failed: isTaken ? taken : messageOf(error) });
  process.exit(1);
}

async function confirm(plan: string): Promise<boolean> {
  const [[{ isConfirmed }]] = await Promise.all([once(process, 'message'), report({ plan })]);
  return isConfirmed === true;
}

const runtime = new LocalRuntime({ ...options, confirm, onProgress: (step) => void report({ step }) });
let ending: Promise<never> | undefined;

function end(error?: unknown): Promise<never> {
  ending ??= (async () => {
    if (error) console.error(error);
    await runtime.stop();
    rmSync(statePath(directory), { force: true });
    if (error) await report({ failed: messageOf(error) });
    process.exit(error ? 1 : 0);
  })();
  return ending;
}

/** A folder for `PATH` with only what users run, and not the servers beside it. */
function linkTools(): string {
  const folder = join(directory, 'data', 'bin');
  mkdirSync(folder);
  symlinkSync(join(PACKAGE_ROOT, 'bin', 'outboard.js'), join(folder, 'outboard'));
  for (const tool of ['kubectl', 'crane']) symlinkSync(join(runtime.tools, tool), join(folder, tool));
  return folder;
}

for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => end());
process.on('uncaughtException', end);
// A detached runtime outlives its command, but only once it is ready.
process.on('disconnect', () => (options.detach && state.ready ? undefined : end()));
if (!process.connected) await end();

await runtime.start().catch(end);
if (options.watch) {
  watchProject(runtime, options, (step) => {
    console.log(step);
    void report({ step });
  });
}
state.ready = { environment: runtime.environment, tools: linkTools() };
writeState(directory, state);
await report({ ready: state.ready });
