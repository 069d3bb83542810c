import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { WebSocket } from 'ws';
import { Pod } from '../../kube/builtin-kinds.ts';
import { messageOf } from '../../kube/errors.ts';
import type { ObjectName } from '../../kube/objects.ts';
import type { ClusterAccess } from '../../kube/transport/connection.ts';
import { resourcePath } from '../../kube/transport/paths.ts';

export interface Tunnel {
  /** On loopback, since grpc-js can only dial an address. */
  readonly address: string;
  /** Why the last connection through it failed. */
  readonly failure: string | undefined;
  /** Open connections go on. */
  close(): void;
}

/** Each message starts with its channel, and the first one on each channel with the port too. */
export const PORT_FORWARD = { protocol: 'v4.channel.k8s.io', data: 0, error: 1 } as const;

const HANDSHAKE_MS = 10_000;

/** Reaches a pod's port through the API server. */
export async function openTunnel(access: ClusterAccess, pod: ObjectName, port: number): Promise<Tunnel> {
  const path = resourcePath(
    Pod,
    { namespace: pod.namespace, name: pod.name, subresource: 'portforward' },
    { ports: port },
  );
  const url = access.server.replace(/^https/, 'wss').replace(/\/$/, '') + path;
  let failure: string | undefined;

  const server = createServer({ noDelay: true }, (socket) => {
    const fail = (error: unknown): void => {
      failure = messageOf(error);
      socket.destroy();
    };
    socket.on('error', fail);
    forward(socket, url, access, fail).catch(fail);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    get failure() {
      return failure;
    },
    close: () => server.close(),
  };
}

async function forward(
  socket: Socket,
  url: string,
  access: ClusterAccess,
  fail: (error: unknown) => void,
): Promise<void> {
  const { ca, cert, key, serverName, skipTlsVerify } = access;
  const token = await access.token?.();
  if (socket.destroyed) return;
  const remote = new WebSocket(url, PORT_FORWARD.protocol, {
    ca,
    cert,
    key,
    rejectUnauthorized: !skipTlsVerify,
    ...(serverName && { servername: serverName }),
    headers: token ? { authorization: `Bearer ${token}` } : {},
    handshakeTimeout: HANDSHAKE_MS,
    perMessageDeflate: false,
  });
  const opened = new Set<number | undefined>();
  remote.on('message', (message: Buffer) => {
    const channel = message[0];
    const body = message.subarray(opened.has(channel) ? 1 : 3);
    opened.add(channel);
    if (channel === PORT_FORWARD.data) socket.write(body);
    else if (body.length > 0) fail(body.toString());
  });
  remote.on('open', () =>
    socket.on('data', (chunk: Buffer) => remote.send(Buffer.concat([Buffer.of(PORT_FORWARD.data), chunk]))),
  );
  remote.on('error', (error) => socket.destroyed || fail(error)).on('close', () => socket.end());
  socket.on('close', () => remote.terminate());
}
