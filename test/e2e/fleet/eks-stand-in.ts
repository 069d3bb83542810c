import { createServer, request } from 'node:https';
import { Secret } from 'outboard';
import { listenOnLoopback } from '../../../lib/local/ports.ts';
import { replyJson } from '../../../lib/local/stack/aws/gateway.ts';

/**
 * A stand-in for EKS around a real API server. Its endpoint takes the role that signed a token for the groups of
 * that role's access entry, and checks no signature. In place of Pod Identity it gives the forwarder a key.
 */
export async function standInForEks({ aws: { gateway } }, { ca, servingKey, server, adminToken, client }) {
  const entries = new Map<string, string[]>();
  const associations = new Map<string, string>();
  const principals = new Map<string, string>();
  gateway.interceptors.add(({ request: { headers }, principal }) => {
    principals.set(/Credential=(\w+)/.exec(headers.authorization)[1], principal);
  });

  const front = createServer({ cert: ca, key: servingKey }, (incoming, response) => {
    const signed = Buffer.from(incoming.headers.authorization.replace('Bearer k8s-aws-v1.', ''), 'base64url');
    const role = principals.get(/X-Amz-Credential=(\w+)/.exec(signed.toString())?.[1]);
    if (!entries.has(role)) return void response.writeHead(401).end();
    const headers = {
      ...incoming.headers,
      authorization: `Bearer ${adminToken}`,
      'impersonate-user': role,
      'impersonate-group': entries.get(role),
    };
    const outgoing = request(server, { method: incoming.method, path: incoming.url, headers, ca }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  }).unref();
  const endpoint = `https://127.0.0.1:${new URL(await listenOnLoopback(front)).port}`;

  const routes = {
    'GET ': () => ({ cluster: { arn: 'arn:blue', endpoint, certificateAuthority: { data: btoa(ca) } } }),
    'POST access-entries': (input) => void entries.set(input.principalArn, input.kubernetesGroups),
    'DELETE access-entries': (_input, role) => void entries.delete(role),
    'POST pod-identity-associations': async ({ namespace, roleArn }) => {
      associations.set('a-1', roleArn);
      const metadata = { namespace, name: 'outboard-forwarder-aws' };
      await client.apply(Secret, { metadata, stringData: gateway.environmentFor(roleArn) });
    },
    'GET pod-identity-associations': () => ({
      associations: [...associations.keys()].map((associationId) => ({ associationId })),
    }),
    'DELETE pod-identity-associations': (_input, id) => void associations.delete(id),
  };
  gateway.serve('eks', async ({ request: { method, url }, input }, response) => {
    const [collection = '', id] = url.split('?')[0].split('/').slice(3).map(decodeURIComponent);
    replyJson(response, (await routes[`${method} ${collection}`](input, id)) ?? {});
  });
  return { entries, associations };
}
