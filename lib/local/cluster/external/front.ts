import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, type RequestOptions, request } from 'node:http';
import { createServer, type Server } from 'node:https';
import { pipeline } from 'node:stream';
import type { Certificate } from '../../certificate.ts';

/** By bearer token, the user to impersonate. `undefined` is the kubeconfig's own user. */
export type Identities = Map<string, string | undefined>;

/** TLS and tokens in front of `kubectl proxy`, which has neither, so that it looks like any API server. */
export function createFront(certificate: Certificate, socketPath: string, identities: Identities): Server {
  const upstreamOf = ({ method, url: path, headers: given }: IncomingMessage): RequestOptions | undefined => {
    const token = given.authorization?.replace(/^Bearer /, '') ?? '';
    if (!identities.has(token)) return undefined;
    const user = identities.get(token);
    const kept = Object.entries(given).filter(
      ([name]) => name !== 'authorization' && !(user && name.startsWith('impersonate-')),
    );
    const headers: OutgoingHttpHeaders = {
      ...Object.fromEntries(kept),
      ...(user && { 'impersonate-user': user }),
    };
    return { socketPath, method, path, headers };
  };

  const server = createServer({ ...certificate, keepAliveTimeout: 0 }, (incoming, response) => {
    const upstream = upstreamOf(incoming);
    if (!upstream) return void response.writeHead(401).end('Unauthorized');
    const outgoing = request(upstream, (reply) => {
      // A watch's headers come long before its first event.
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      pipeline(reply, response, () => undefined);
    });
    outgoing.on('error', () => response.destroy());
    response.on('close', () => response.writableFinished || outgoing.destroy());
    incoming.pipe(outgoing);
  });

  // Port forwarding and exec.
  return server.on('upgrade', (incoming, socket, head) => {
    socket.on('error', () => undefined);
    const upstream = upstreamOf(incoming);
    if (!upstream) return void socket.end('HTTP/1.1 401 Unauthorized\r\n\r\n');
    const outgoing = request(upstream).end();
    outgoing.on('response', (reply) => socket.end(`HTTP/1.1 ${reply.resume().statusCode} Refused\r\n\r\n`));
    once(outgoing, 'upgrade').then(
      ([reply, tunnel, early]) => {
        const headers = Object.entries(reply.headers).map(([name, value]) => `${name}: ${value}\r\n`);
        socket.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.join('')}\r\n`);
        socket.write(early);
        tunnel.write(head);
        pipeline(socket, tunnel, socket, () => undefined);
      },
      () => socket.destroy(),
    );
  });
}
