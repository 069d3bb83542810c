import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request, type Server } from 'node:https';
import type { LocalCluster } from '../../../lib/local/cluster/cluster.ts';
import { listenOnLoopback } from '../../../lib/local/ports.ts';
import type { TrapName, Traps } from './traps.ts';

/** Stands before one API server, for its forwarder and the functions, to stall watches, drop replies and lie. */
export class ApiProxy {
  port = '';
  /** While this is set, each new watch opens and then carries no bytes, as behind a proxy that buffers. */
  isBlind = false;
  readonly #cluster: LocalCluster;
  readonly #traps: Traps<TrapName>;
  readonly #server: Server;
  readonly #agent: Agent;
  /** The way to stall each watch that is flowing. */
  readonly #watches = new Set<() => void>();

  constructor(cluster: LocalCluster, traps: Traps<TrapName>) {
    this.#cluster = cluster;
    this.#traps = traps;
    this.#agent = new Agent({ ca: cluster.ca, keepAlive: true });
    this.#server = createServer(
      { cert: cluster.ca, key: cluster.servingKey, keepAliveTimeout: 0 },
      (incoming, response) => this.#relay(incoming, response),
    );
  }

  async start(): Promise<void> {
    this.port = new URL(await listenOnLoopback(this.#server)).port;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#agent.destroy();
  }

  /** The open watches go silent and never end, as behind a dead NAT. Returns whether there was one. */
  stallWatches(): boolean {
    const stalls = [...this.#watches];
    this.#watches.clear();
    for (const stall of stalls) stall();
    return stalls.length > 0;
  }

  #relay(incoming: IncomingMessage, response: ServerResponse): void {
    const { method, url: path = '', headers } = incoming;
    if (this.#traps.springs('answer with a false 404')) {
      incoming.resume();
      response.writeHead(404, { 'content-type': 'text/plain' }).end('no route matches\n');
      return;
    }
    let isStalled = false;
    const hangUp = (): unknown => isStalled || response.destroy();
    const outgoing = request(this.#cluster.server, { method, path, headers, agent: this.#agent }, (reply) => {
      reply.on('error', hangUp);
      if (method !== 'GET' && this.#traps.springs('drop API server replies')) return void response.destroy();
      response.writeHead(reply.statusCode ?? 502, reply.headers);
      reply.pipe(response);
      if (!path.includes('watch=true')) return;
      response.flushHeaders();
      const stall = (): void => {
        isStalled = true;
        reply.unpipe(response);
      };
      if (this.isBlind) return stall();
      this.#watches.add(stall);
      response.on('close', () => this.#watches.delete(stall));
    });
    outgoing.on('error', hangUp);
    response.on('close', () => response.writableFinished || outgoing.destroy());
    incoming.on('error', hangUp).pipe(outgoing);
  }
}
