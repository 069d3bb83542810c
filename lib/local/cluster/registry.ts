import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, LOOPBACK } from '../ports.ts';
import type { Process, Processes } from '../processes.ts';

/** A real OCI registry with no authentication. Its blobs are on disk, so they survive a restart. */
export class LocalRegistry {
  readonly #processes: Processes;
  readonly #tools: string;
  readonly #directory: string;
  #port: number | undefined;
  #process: Process | undefined;

  constructor(processes: Processes, tools: string, directory: string) {
    this.#processes = processes;
    this.#tools = tools;
    this.#directory = directory;
  }

  /** `host:port` */
  get address(): string {
    return `${LOOPBACK}:${this.#port}`;
  }

  async start(): Promise<void> {
    this.#port ??= await freePort();
    mkdirSync(this.#directory, { recursive: true });
    const args = ['registry', 'serve', '--address', this.address, '--disk', this.#directory];
    this.#process = this.#processes.start('registry', join(this.#tools, 'crane'), args, { env: {} });
    await this.#processes.untilReady(
      this.#process,
      async () => (await fetch(`http://${this.address}/v2/`)).ok,
    );
  }

  async stop(): Promise<void> {
    this.#process?.signal('SIGKILL');
    await this.#process?.exited;
  }
}
