import { messageOf } from '../../../kube/errors.ts';
import type { Processes } from '../../processes.ts';
import { Sandbox, type SandboxSpec } from './sandbox.ts';

const IDLE_LIMIT_MS = 5 * 60_000;

/** A stand-in for one Lambda function: its pool of sandboxes. */
export class LocalFunction {
  /** Sandboxes that are in an invocation. */
  readonly busy = new Set<Sandbox>();
  readonly #idle = new Map<Sandbox, NodeJS.Timeout>();
  readonly #processes: Processes;
  readonly #onLine: (line: string) => void;
  #spec: SandboxSpec;

  constructor(spec: SandboxSpec, processes: Processes, onLine: (line: string) => void) {
    this.#spec = spec;
    this.#processes = processes;
    this.#onLine = onLine;
  }

  get spec(): SandboxSpec {
    return this.#spec;
  }

  /** `onStart` is called when a sandbox has taken the event, after any cold start. */
  async invoke(event: unknown, onStart?: () => void): Promise<unknown> {
    const spec = this.#spec;
    const sandbox = this.#takeIdle() ?? new Sandbox(spec, this.#processes, this.#onLine);
    try {
      await sandbox.ready;
      this.busy.add(sandbox);
      onStart?.();
      return await sandbox.invoke(event);
    } catch (error) {
      this.#onLine(
        JSON.stringify({ level: 'ERROR', message: 'the invocation failed', error: messageOf(error) }),
      );
      throw error;
    } finally {
      this.busy.delete(sandbox);
      if (spec !== this.#spec) sandbox.kill();
      else if (sandbox.process.isRunning)
        this.#idle.set(sandbox, setTimeout(() => this.#retire(sandbox), IDLE_LIMIT_MS).unref());
    }
  }

  /** Makes the next invocation a cold start, of new code if given. Invocations in flight finish. */
  recycle(spec: SandboxSpec = this.#spec): void {
    this.#spec = { ...spec };
    for (const sandbox of [...this.#idle.keys()]) this.#retire(sandbox);
  }

  #retire(sandbox: Sandbox): void {
    clearTimeout(this.#idle.get(sandbox));
    this.#idle.delete(sandbox);
    sandbox.kill();
  }

  /** The most recently used, as Lambda prefers. */
  #takeIdle(): Sandbox | undefined {
    for (const [sandbox, timer] of [...this.#idle].reverse()) {
      clearTimeout(timer);
      this.#idle.delete(sandbox);
      if (sandbox.process.isRunning) return sandbox;
    }
    return undefined;
  }
}
