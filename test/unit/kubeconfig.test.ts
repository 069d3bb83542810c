import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { parseKubeconfig } from '../../lib/kube/transport/kubeconfig.ts';

const kubeconfig = (user = {}, cluster = {}) =>
  dump({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'k', user: 'u' } }],
    clusters: [{ name: 'k', cluster: { server: 'https://127.0.0.1:1', ...cluster } }],
    users: [{ name: 'u', user: { token: 's3cret', ...user } }],
  });

test.each([
  ['plain', kubeconfig()],
  ['with a BOM and CRLF', `\uFEFF${kubeconfig().replaceAll('\n', '\r\n')}`],
])('a kubeconfig is read %s', async (_name, text) => {
  const access = parseKubeconfig(text, 'Secret a/b');
  expect([access.server, await access.token()]).toEqual(['https://127.0.0.1:1', 's3cret']);
});

test.each([
  ['an exec plugin', kubeconfig({ exec: { command: 'true' } }), 'user "u" runs an exec plugin'],
  ['an auth provider', kubeconfig({ 'auth-provider': { name: 'oidc' } }), 'auth provider'],
  ['a token file', kubeconfig({ tokenFile: 'token' }), 'token from a file'],
  [
    'a CA file',
    kubeconfig({}, { 'certificate-authority': 'ca.crt' }),
    'cluster "k" reads its CA from a file',
  ],
  ['plain HTTP', kubeconfig({}, { server: 'http://127.0.0.1:1' }), 'not a plain https URL'],
  [
    'a missing context',
    kubeconfig().replace('current-context: c', 'current-context: d'),
    'there is no context "d"',
  ],
  ['broken YAML', 'token: s3cret\n  : [', 'not valid YAML at line'],
  ['nothing', '', 'kubeconfig in Secret a/b'],
])('%s is refused, without quoting a secret', (_name, text, cause) => {
  expect(() => parseKubeconfig(text, 'Secret a/b')).toThrow(cause);
  expect(() => parseKubeconfig(text, 'Secret a/b')).not.toThrow('s3cret');
});
