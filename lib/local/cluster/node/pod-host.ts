import { execFile } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { ensureTools } from '../../../toolchain/tools.js';
import { LOOPBACK } from '../../ports.ts';
import type { LocalCluster } from '../cluster.ts';
import type { PodObject } from './container-setup.ts';

/** Linux answers on all of 127.0.0.0/8, so each pod has an address of its own. Elsewhere they share one. */
export async function podAddress(): Promise<string> {
  const address = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  const probe = createServer();
  try {
    await once(probe.listen(0, address), 'listening');
    probe.close();
    return address;
  } catch {
    return LOOPBACK;
  }
}

export async function isListening(host: string, port: number): Promise<boolean> {
  const socket = connect(port, host);
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/**
 * A user's own Pulumi has every language host beside it, so it needs nothing of ours. Ours has only Python's.
 * `pulumi install` runs pip, so each pod gets a virtual environment over the shared one.
 */
async function pulumiFolders(environment: string): Promise<string[]> {
  const path = process.env.PATH?.split(delimiter) ?? [];
  if (path.some((folder) => existsSync(join(folder, 'pulumi')))) return [];
  const tools = await ensureTools('pulumiPython');
  const venv = ['-m', 'venv', '--system-site-packages', '--without-pip', environment];
  await promisify(execFile)(join(tools, 'python'), venv);
  return [join(environment, 'bin'), tools];
}

/** What an image and the kubelet would give a container: programs, a home and the service account. */
export async function hostEnvironment(
  cluster: LocalCluster,
  { metadata, spec }: PodObject,
  directory: string,
): Promise<Record<string, string>> {
  const folder = (name: string): string => {
    mkdirSync(join(directory, name), { recursive: true, mode: 0o700 });
    return join(directory, name);
  };
  const account = folder('serviceaccount');
  const token = await cluster.serviceAccountToken({
    namespace: metadata.namespace,
    name: spec?.serviceAccountName ?? 'default',
  });
  writeFileSync(join(account, 'token'), token);
  writeFileSync(join(account, 'ca.crt'), cluster.ca);
  // The pod copies `node` into its volume, and this machine's would lose its libraries by that.
  const node = `#!/bin/sh\nexec '${process.execPath.replaceAll("'", "'\\''")}' "$@"\n`;
  writeFileSync(join(folder('bin'), 'node'), node, { mode: 0o755 });

  return {
    PATH: [folder('bin'), ...(await pulumiFolders(join(directory, 'python'))), process.env.PATH].join(
      delimiter,
    ),
    HOME: folder('home'),
    TMPDIR: folder('tmp'),
    KUBERNETES_SERVICE_HOST: LOOPBACK,
    KUBERNETES_SERVICE_PORT: `${cluster.port}`,
    OUTBOARD_SERVICE_ACCOUNT_DIR: account,
    // A program must not find the credentials of the machine that it runs on.
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}
