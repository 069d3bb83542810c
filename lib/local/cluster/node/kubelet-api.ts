import { once } from 'node:events';
import { createServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { PORT_FORWARD } from '../../../agent/client/tunnel.ts';
import { AGENT_PORT } from '../../../agent/wire.ts';
import type { ObjectName } from '../../../kube/objects.ts';
import { LOOPBACK } from '../../ports.ts';
import type { NodeOptions } from './node.ts';

/**
 * A stand-in for the kubelet's port-forward, behind the real API server. It speaks only the WebSocket
 * protocol and reaches only agents, which check their callers themselves. Returns its port.
 */
export async function serveKubeletApi(
  { cluster, signal }: NodeOptions,
  addressOf: (pod: ObjectName) => string | undefined,
): Promise<number> {
  const server = createServer({ cert: cluster.ca, key: cluster.servingKey }, (_request, response) =>
    response
      .writeHead(501)
      .end("the node stand-in has no kubelet; workspace pods log to the runtime's logs folder\n"),
  );
  const sockets = new WebSocketServer({ noServer: true, handleProtocols: () => PORT_FORWARD.protocol });
  server.on('upgrade', (request, socket, head) => {
    const url = URL.parse(request.url ?? '', 'https://kubelet');
    const [, verb, namespace, name = ''] = url?.pathname.split('/') ?? [];
    const isForAgent = verb === 'portForward' && url?.searchParams.get('port') === `${AGENT_PORT}`;
    const address = isForAgent && addressOf({ namespace, name });
    if (address) sockets.handleUpgrade(request, socket, head, (client) => forward(client, address));
    else socket.on('error', () => undefined).end('HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n');
  });
  await once(server.listen({ port: 0, host: LOOPBACK, signal }).unref(), 'listening');
  return (server.address() as AddressInfo).port;
}

function forward(client: WebSocket, address: string): void {
  const send = (channel: number, body: Buffer): void =>
    client.send(Buffer.concat([Buffer.of(channel), body]));
  const port = Buffer.alloc(2);
  port.writeUInt16LE(AGENT_PORT);
  send(PORT_FORWARD.data, port);
  send(PORT_FORWARD.error, port);

  const agent = connect({ port: AGENT_PORT, host: address, noDelay: true });
  agent.on('data', (chunk: Buffer) => send(PORT_FORWARD.data, chunk));
  agent.on('error', ({ message }) => send(PORT_FORWARD.error, Buffer.from(message)));
  agent.on('close', () => client.close());
  client.on('message', (message: Buffer) => agent.write(message.subarray(1)));
  client.on('error', () => agent.destroy()).on('close', () => agent.destroy());
}
