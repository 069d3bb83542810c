// The plugin behind dynamic providers: it starts the SDK's own, and relays the engine's connections to it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';

// Older CLIs, such as 3.125, probe a plugin with a request that has no path. Node 24 answers with GOAWAY
// but never ends the request, so the engine waits ten seconds. Earlier Nodes reset it, and so do we.
const GOAWAY_AFTER_PROBE = Buffer.from('0000080700000000000000000100000001', 'hex');
const RESET_PROBE = Buffer.from('00000403000000000100000001', 'hex');

const script = createRequire(join(process.cwd(), 'index.js')).resolve('@pulumi/pulumi/cmd/dynamic-provider');
const flush = join(import.meta.dirname, 'flush-compile-cache.cjs');
const provider = spawn(process.execPath, ['--require', flush, script, ...process.argv.slice(2)], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
provider.on('exit', (code) => process.exit(code ?? 1));
process.on('exit', () => provider.kill('SIGKILL'));

// A plugin has a process group of its own, and must not go on changing resources once its engine is dead.
const engine = process.ppid;
setInterval(() => process.ppid === engine || process.exit(1), 200);

const [firstLine] = await once(provider.stdout, 'data');
const relay = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ host: '127.0.0.1', port: Number.parseInt(firstLine, 10), noDelay: true });
  client.on('error', () => upstream.destroy()).pipe(upstream);
  upstream.on('error', () => client.destroy()).pipe(client);
  upstream.on('data', (/** @type {Buffer} */ chunk) => {
    if (chunk.subarray(-GOAWAY_AFTER_PROBE.length).equals(GOAWAY_AFTER_PROBE)) client.write(RESET_PROBE);
  });
});
relay.listen(0, '127.0.0.1', () => {
  process.stdout.write(`${/** @type {import('node:net').AddressInfo} */ (relay.address()).port}\n`);
  provider.stdout.pipe(process.stdout);
});
