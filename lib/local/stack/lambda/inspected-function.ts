import { messageOf } from '../../../kube/errors.ts';
import { LOOPBACK } from '../../ports.ts';
import type { Processes } from '../../processes.ts';
import { LocalFunction } from './function.ts';
import { Sandbox, type SandboxSpec } from './sandbox.ts';

/** Longer than anyone stays at a breakpoint, and within what a timer can hold. */
const TIMEOUT_SECONDS = 7 * 86_400;

/** A function for a debugger: one sandbox on one port, which starts early and takes its invocations in turn. */
export class InspectedFunction extends LocalFunction {
  /** Where a debugger attaches. It rejects if the port is taken. */
  readonly address: Promise<string>;
  readonly #start: () => Sandbox;
  readonly #onLine: (line: string) => void;
  #sandbox: Sandbox;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(spec: SandboxSpec, processes: Processes, onLine: (line: string) => void, port: number) {
    super(spec, processes, onLine);
    const address = Promise.withResolvers<string>();
    this.address = address.promise;
    this.address.catch(() => undefined);
    this.#onLine = onLine;
    this.#start = () => {
      const inspected = { ...this.spec, timeoutSeconds: TIMEOUT_SECONDS, inspectPort: port };
      const sandbox = new Sandbox(inspected, processes, (line) => {
        if (line.startsWith('Debugger listening')) address.resolve(`${LOOPBACK}:${port}`);
        if (line.startsWith('Starting inspector'))
          address.reject(new Error(`port ${port} is taken; choose others with --inspect-port`));
        onLine(line);
      });
      sandbox.ready.catch(address.reject);
      return sandbox;
    };
    this.#sandbox = this.#start();
  }

  override invoke(event: unknown, onStart?: () => void): Promise<unknown> {
    return this.#inTurn(async () => {
      if (!this.#sandbox.process.isRunning) this.#sandbox = this.#start();
      await this.#sandbox.ready;
      onStart?.();
      return this.#sandbox.invoke(event);
    });
  }

  override recycle(spec?: SandboxSpec): void {
    super.recycle(spec);
    void this.#inTurn(async () => {
      this.#sandbox.kill();
      await this.#sandbox.process.exited;
      this.#sandbox = this.#start();
    });
  }

  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(task);
    this.#turn = result.catch((error) =>
      this.#onLine(
        JSON.stringify({ level: 'ERROR', message: 'the invocation failed', error: messageOf(error) }),
      ),
    );
    return result;
  }
}
