import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { LOOPBACK } from '../../ports.ts';
import type { Process, Processes } from '../../processes.ts';

export interface SandboxSpec {
  name: string;
  codeDirectory: string;
  handler: string;
  memoryMb: number;
  timeoutSeconds: number;
  environment: Record<string, string>;
  /** Where it listens for a debugger. It is then never frozen, or the debugger would hang. */
  inspectPort?: number;
}

const MAIN = fileURLToPath(new URL('./sandbox-main.js', import.meta.url));
const INIT_LIMIT_MS = 60_000;

/** What Lambda's Node runtime turns off, unless `NODE_OPTIONS` asks for it. A bundle that needs one fails to load. */
const DISABLED_FEATURES = ['experimental-require-module', 'experimental-detect-module'];

function lambdaNodeFlags({ memoryMb, environment: { NODE_OPTIONS = '' } }: SandboxSpec): string[] {
  const disabled = DISABLED_FEATURES.filter((feature) => !NODE_OPTIONS.includes(`--${feature}`));
  // Lambda keeps a tenth of the memory for the young generation and for buffers.
  const oldSpaceMb = memoryMb - Math.floor(memoryMb / 10);
  return [...disabled.map((feature) => `--no-${feature}`), `--max-old-space-size=${oldSpaceMb}`];
}

/** A stand-in for one Lambda sandbox: a process that is frozen between invocations and killed at the timeout. */
export class Sandbox {
  readonly process: Process;
  readonly ready: Promise<unknown>;
  readonly #spec: SandboxSpec;
  #waiting: PromiseWithResolvers<unknown> | undefined;

  constructor(spec: SandboxSpec, processes: Processes, onLine: (line: string) => void) {
    this.#spec = spec;
    this.process = processes.start(
      `sandbox-${spec.name}`,
      process.execPath,
      [
        ...lambdaNodeFlags(spec),
        ...(spec.inspectPort ? [`--inspect=${LOOPBACK}:${spec.inspectPort}`] : []),
        MAIN,
      ],
      {
        cwd: spec.codeDirectory,
        stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
        env: {
          ...spec.environment,
          _HANDLER: spec.handler,
          LAMBDA_TASK_ROOT: spec.codeDirectory,
          AWS_LAMBDA_FUNCTION_NAME: spec.name,
          AWS_LAMBDA_FUNCTION_MEMORY_SIZE: `${spec.memoryMb}`,
          TZ: 'UTC',
        },
      },
    );
    const { child, exited } = this.process;
    for (const input of [child.stdout, child.stderr])
      if (input) createInterface({ input }).on('line', onLine);
    child.on('message', ({ result, error }: { result?: unknown; error?: string }) =>
      error === undefined ? this.#waiting?.resolve(result) : this.#waiting?.reject(new Error(error)),
    );
    void exited.then((ending) => this.#waiting?.reject(new Error(`the sandbox ended (${ending})`)));
    this.ready = this.#reply(INIT_LIMIT_MS);
  }

  async invoke(event: unknown): Promise<unknown> {
    const timeoutMs = this.#spec.timeoutSeconds * 1000;
    if (!this.process.isRunning) throw new Error('the sandbox has ended');
    this.process.signal('SIGCONT');
    // A failed send means that the process has ended, which rejects the reply.
    this.process.child.send(
      { event, requestId: randomUUID(), deadline: Date.now() + timeoutMs },
      () => undefined,
    );
    try {
      return await this.#reply(timeoutMs);
    } finally {
      if (!this.#spec.inspectPort) this.process.signal('SIGSTOP');
    }
  }

  kill(): void {
    this.process.signal('SIGKILL');
  }

  #reply(limitMs: number): Promise<unknown> {
    this.#waiting = Promise.withResolvers();
    const timer = setTimeout(() => this.kill(), limitMs);
    return this.#waiting.promise.finally(() => clearTimeout(timer));
  }
}
