import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';

export const LOOPBACK = '127.0.0.1';

const chosen = new Set<number>();

/** A port for another program to bind. It is below the ephemeral range, so no outgoing connection takes it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(15_000, 32_000);
    if (chosen.has(port)) continue;
    chosen.add(port);
    const probe = createServer();
    try {
      await once(probe.listen(port, LOOPBACK), 'listening');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(probe.close(), 'close');
    return port;
  }
}

/** Binds a server of this process and returns its URL. */
export async function listenOnLoopback(server: Server): Promise<string> {
  await once(server.listen(0, LOOPBACK), 'listening');
  return `${server instanceof TlsServer ? 'https' : 'http'}://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}
