import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { poll } from '../io/poll.ts';

export interface Process {
  readonly name: string;
  readonly child: ChildProcess;
  /** The exit code, or the signal or error that ended it. */
  readonly exited: Promise<number | string>;
  readonly isRunning: boolean;
  /** Signals the process and all that it started. */
  signal(signal: NodeJS.Signals): void;
}

const START_LIMIT_MS = 120_000;

/** Every process of one local runtime. None outlives it, however it ends. */
export class Processes {
  readonly logDirectory: string;
  readonly #running = new Set<Process>();
  readonly #reaper: ChildProcess;
  #isStopped = false;

  constructor(logDirectory: string) {
    this.logDirectory = logDirectory;
    mkdirSync(logDirectory, { recursive: true });
    const script = fileURLToPath(new URL('./reaper.js', import.meta.url));
    this.#reaper = spawn(process.execPath, [script], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      env: {},
    });
    this.#reaper.stdin?.on('error', () => undefined);
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  get running(): Process[] {
    return [...this.#running];
  }

  /** Unless `stdio` is given, the output goes to `NAME.log`. */
  start(name: string, program: string, args: string[], options: SpawnOptions = {}): Process {
    if (this.#isStopped) throw new Error('the local runtime has stopped');
    const log = options.stdio ? undefined : openSync(this.#logPath(name), 'a');
    const child = spawn(program, args, { stdio: ['ignore', log, log], ...options, detached: true });
    if (log !== undefined) closeSync(log);
    const { pid } = child;
    if (pid) this.#reaper.stdin?.write(`+${pid}\n`);

    const running = this.#running;
    const signal = (which: NodeJS.Signals): void => {
      try {
        if (pid && running.has(started)) process.kill(-pid, which);
      } catch {
        // The group is already empty.
      }
    };
    const exited = new Promise<number | string>((resolve) => {
      child.on('error', (error) => pid ?? resolve(error.message));
      child.on('exit', (code, endedBy) => resolve(code ?? endedBy ?? 1));
    }).finally(() => {
      signal('SIGKILL');
      running.delete(started);
      if (pid) this.#reaper.stdin?.write(`-${pid}\n`);
    });
    const started: Process = {
      name,
      child,
      exited,
      signal,
      get isRunning() {
        return running.has(started);
      },
    };
    running.add(started);
    return started;
  }

  /** Polls until a server answers. Fails with the end of its log if it exits first. */
  async untilReady(server: Process, isReady: () => Promise<boolean>): Promise<void> {
    const answers = async (): Promise<boolean> => {
      if (await isReady().catch(() => false)) return true;
      if (server.isRunning) return false;
      throw new Error(`${server.name} ended (${await server.exited}):\n${this.logTail(server.name)}`);
    };
    if (!(await poll(answers, { everyMs: 50, forMs: START_LIMIT_MS })))
      throw new Error(`${server.name} did not become ready:\n${this.logTail(server.name)}`);
  }

  logTail(name: string, lines = 15): string {
    return readFileSync(this.#logPath(name), 'utf8').trimEnd().split('\n').slice(-lines).join('\n');
  }

  /** Kills at once: the servers hold nothing that outlives the runtime. */
  async stop(): Promise<void> {
    if (this.#isStopped) return;
    this.#isStopped = true;
    await Promise.all(
      this.running.map((each) => {
        each.signal('SIGKILL');
        return each.exited;
      }),
    );
    if (this.#reaper.exitCode !== null || this.#reaper.signalCode !== null) return;
    await new Promise((resolve) => this.#reaper.once('exit', resolve).stdin?.end());
  }

  #logPath(name: string): string {
    return join(this.logDirectory, `${name}.log`);
  }
}
