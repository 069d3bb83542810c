import type { IncomingMessage } from 'node:http';
import type { Log } from '../../controller/context.ts';
import { REQUEST_MESSAGE } from '../../formats/run-record.ts';
import { type ApiRequest, Connection, type ResponseHead } from '../../kube/transport/connection.ts';

/** One run's connection, which logs each request with its status and time. It never logs a body. */
export class TracingConnection extends Connection {
  readonly #shared: Connection;
  readonly #log: Log;

  constructor(shared: Connection, log: Log) {
    super(shared.access);
    this.#shared = shared;
    this.#log = log;
  }

  override get stale(): boolean {
    return this.#shared.stale;
  }

  override send(call: ApiRequest): Promise<string> {
    return this.#traced(call, (watched) => this.#shared.send(watched));
  }

  override stream(call: ApiRequest): Promise<IncomingMessage> {
    return this.#traced(call, (watched) => this.#shared.stream(watched));
  }

  async #traced<T>(call: ApiRequest, send: (call: ApiRequest) => Promise<T>): Promise<T> {
    const { method, path } = call;
    const began = performance.now();
    let status: number | undefined;
    const onResponse = (head: ResponseHead): void => {
      status = head.status;
      call.onResponse?.(head);
    };
    try {
      return await send({ ...call, onResponse });
    } finally {
      const durationMs = Math.round(performance.now() - began);
      this.#log.info(REQUEST_MESSAGE, { method, path, status, durationMs });
    }
  }
}
