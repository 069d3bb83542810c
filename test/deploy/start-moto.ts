import { join } from 'node:path';
import { freePort, LOOPBACK } from '../../lib/local/ports.ts';
import type { Processes } from '../../lib/local/processes.ts';
import { ensureTools } from '../../lib/toolchain/tools.js';

/** Starts moto, a stand-in for AWS, on loopback. `env` points the CDK and the commands at it. */
export async function startMoto(processes: Processes, directory: string) {
  const port = await freePort();
  const tools = await ensureTools('deploy');
  const endpoint = `http://${LOOPBACK}:${port}`;
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    // moto finds a template's bucket only under this host name.
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: `http://localhost:${port}`,
    AWS_CONFIG_FILE: join(directory, 'none'),
    AWS_SHARED_CREDENTIALS_FILE: join(directory, 'none'),
    CDK_HOME: directory,
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
  };
  const args = [join(import.meta.dirname, 'moto-server.py'), '-H', LOOPBACK, '-p', `${port}`];
  const serverEnv = { ...process.env, ...env, MOTO_IAM_LOAD_MANAGED_POLICIES: 'true' };
  const server = processes.start('moto', join(tools, 'python3'), args, { env: serverEnv });
  await processes.untilReady(server, async () => (await fetch(`${endpoint}/moto-api/config`)).ok);
  return { tools, endpoint, env };
}
