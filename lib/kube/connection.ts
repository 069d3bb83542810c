import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { readCapped } from '../io/streams.ts';
import { ConnectionError, errorFromResponse, messageOf } from './errors.ts';

export interface ClusterAccess {
  server: string;
  ca?: string;
  serverName?: string;
  skipTlsVerify?: boolean;
  cert?: string;
  key?: string;
  /** Called for each request, so it can renew. */
  token?: () => string | Promise<string>;
}

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query, already encoded. */
  path: string;
  body?: string;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
}

const MAX_SOCKETS = 32;
const MAX_ATTEMPTS = 5;
const MAX_RETRY_AFTER_SECONDS = 10;
const CONNECT_TIMEOUT_MS = 5_000;
const MAX_RESPONSE_BYTES = 256 * 1024 * 1024;

/** Kept-alive HTTPS to one API server, as one identity, with a bounded number of requests in flight. */
export class Connection {
  readonly access: ClusterAccess;
  /** Tells servers apart in cache keys. It holds nothing secret. */
  readonly id: string;
  readonly #url: URL;
  readonly #requests: Agent;
  readonly #streams: Agent;
  #stale = false;

  constructor(access: ClusterAccess) {
    const { server, ca, cert, key, serverName, skipTlsVerify } = access;
    this.access = access;
    this.id = createHash('sha256').update(`${server}\n${ca}`).digest('hex').slice(0, 32);
    this.#url = new URL(server);
    const tls = {
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized: !skipTlsVerify,
      ...(serverName && { servername: serverName }),
    };
    this.#requests = new Agent({ ...tls, keepAlive: true, maxSockets: MAX_SOCKETS });
    // Watches hold their sockets for minutes and must not use up those of requests.
    this.#streams = new Agent(tls);
  }

  /** True after a 401 or a failure to connect: whoever cached this connection should make a new one. */
  get stale(): boolean {
    return this.#stale;
  }

  /** Sends a request and returns the body of a 2xx. Throws a `KubeError` or a `ConnectionError`. */
  async send(call: ApiRequest): Promise<string> {
    return this.#readBody(await this.#respond(call, this.#requests), call.signal);
  }

  /** Like `send`, for a response that the caller reads as it arrives. */
  stream(call: ApiRequest): Promise<IncomingMessage> {
    return this.#respond(call, this.#streams);
  }

  /** Closes idle sockets. Requests in flight go on. */
  close(): void {
    this.#requests.maxFreeSockets = 0;
    for (const socket of Object.values(this.#requests.freeSockets).flat()) socket?.destroy();
  }

  async #respond(call: ApiRequest, agent: Agent): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.#open(call, agent);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;

      const body = await this.#readBody(response, call.signal);
      if (status === 401) this.#stale = true;
      const retryAfter = Number(response.headers['retry-after'] ?? (status === 429 ? 1 : Number.NaN));
      const mayRetry = (status === 429 || status >= 500) && retryAfter <= MAX_RETRY_AFTER_SECONDS;
      if (!mayRetry || attempt === MAX_ATTEMPTS) throw errorFromResponse(status, body);
      await sleep(retryAfter * 1000, undefined, { signal: call.signal });
    }
  }

  async #open(call: ApiRequest, agent: Agent): Promise<IncomingMessage> {
    const { method, body, signal } = call;
    const token = await this.access.token?.();
    signal?.throwIfAborted();
    const headers = {
      accept: call.accept ?? 'application/json',
      'user-agent': 'outboard',
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body !== undefined && {
        'content-type': call.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(body),
      }),
    };
    const path = this.#url.pathname.replace(/\/$/, '') + call.path;

    return new Promise((resolve, reject) => {
      let answered = false;
      const outgoing = request(this.#url, { method, path, headers, agent, signal }, (response) => {
        answered = true;
        resolve(response);
      });
      outgoing.on('socket', (socket) => {
        if (!socket.connecting) return;
        const timer = setTimeout(
          () => outgoing.destroy(new Error('timed out connecting')),
          CONNECT_TIMEOUT_MS,
        );
        socket.once('secureConnect', () => clearTimeout(timer)).once('close', () => clearTimeout(timer));
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        if (answered) return;
        // The server may have closed a kept-alive socket while the sandbox was frozen.
        const wasDead = outgoing.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        if (wasDead && !signal?.aborted) resolve(this.#open(call, agent));
        else reject(this.#failure(error, signal));
      });
      outgoing.end(body);
    });
  }

  async #readBody(response: IncomingMessage, signal: AbortSignal | undefined): Promise<string> {
    try {
      return (await readCapped(response, MAX_RESPONSE_BYTES, 'the response')).toString();
    } catch (error) {
      throw this.#failure(error, signal);
    }
  }

  #failure(cause: unknown, signal: AbortSignal | undefined): unknown {
    if (signal?.aborted) return signal.reason;
    this.#stale = true;
    return new ConnectionError(`cannot reach the API server at ${this.#url.host}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
