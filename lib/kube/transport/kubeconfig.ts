import { load, YAMLException } from 'js-yaml';
import { z } from 'zod';
import type { ClusterAccess } from './connection.ts';

const MAX_KUBECONFIG_BYTES = 1024 * 1024;

const FORBIDDEN: Record<string, string> = {
  exec: 'runs an exec plugin',
  'auth-provider': 'uses an auth provider',
  tokenFile: 'reads its token from a file',
  'client-certificate': 'reads its certificate from a file',
  'client-key': 'reads its key from a file',
  'certificate-authority': 'reads its CA from a file',
  'proxy-url': 'goes through a proxy',
  as: 'impersonates another user',
};

function kubeconfigSchema() {
  const text = z.string().nullish();
  const cluster = z.looseObject({
    server: z.string(),
    'certificate-authority-data': text,
    'tls-server-name': text,
    'insecure-skip-tls-verify': z.boolean().nullish(),
  });
  const user = z.looseObject({ token: text, 'client-certificate-data': text, 'client-key-data': text });
  const context = z.object({ cluster: z.string(), user: z.string() });
  return z.object({
    'current-context': z.string(),
    contexts: z.array(z.object({ name: z.string(), context })),
    clusters: z.array(z.object({ name: z.string(), cluster })),
    users: z.array(z.object({ name: z.string(), user })),
  });
}

/**
 * Reads the current context of an untrusted kubeconfig: it can run no program and read no file.
 * `source` says where it came from, for errors, which never quote its values.
 */
export function parseKubeconfig(text: string, source: string): ClusterAccess {
  const fail = (problem: string): never => {
    throw new Error(`kubeconfig in ${source}: ${problem}`);
  };
  const named = <T extends { name: string }>(what: string, entries: T[], name: string): T =>
    entries.find((entry) => entry.name === name) ?? fail(`there is no ${what} "${name}"`);

  if (text.length > MAX_KUBECONFIG_BYTES) fail('it is over 1 MiB');
  let document: unknown;
  try {
    document = load(text, { maxAliases: 100 });
  } catch (error) {
    const line = error instanceof YAMLException && error.mark ? ` at line ${error.mark.line + 1}` : '';
    fail(`it is not valid YAML${line}`);
  }
  const parsed = kubeconfigSchema().safeParse(document);
  if (!parsed.success) {
    return fail(
      `${parsed.error.issues[0]?.path.join('.') || 'the document'} is missing or has the wrong type`,
    );
  }

  const config = parsed.data;
  const { context } = named('context', config.contexts, config['current-context']);
  const { cluster } = named('cluster', config.clusters, context.cluster);
  const { user } = named('user', config.users, context.user);
  for (const [field, problem] of Object.entries(FORBIDDEN)) {
    const culprit = user[field] ? `user "${context.user}"` : cluster[field] && `cluster "${context.cluster}"`;
    if (culprit) {
      fail(
        `${culprit} ${problem}, which is not allowed here; embed the CA and a token or a client certificate`,
      );
    }
  }
  const url = URL.parse(cluster.server);
  if (url?.protocol !== 'https:' || url.username)
    fail(`the server of cluster "${context.cluster}" is not a plain https URL`);

  const decode = (data: string | null | undefined): string | undefined =>
    data ? Buffer.from(data, 'base64').toString() : undefined;
  const token = user.token?.trim();
  return {
    server: cluster.server,
    ca: decode(cluster['certificate-authority-data']),
    serverName: cluster['tls-server-name'] ?? undefined,
    skipTlsVerify: cluster['insecure-skip-tls-verify'] ?? false,
    cert: decode(user['client-certificate-data']),
    key: decode(user['client-key-data']),
    token: token ? () => token : undefined,
  };
}
