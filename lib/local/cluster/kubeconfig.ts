import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

interface Reachable {
  id: string;
  server: string;
  ca: string;
  adminToken: string;
}

/** One context for each cluster, named by its id. The first is current. */
export function kubeconfigOf(clusters: readonly Reachable[], token?: string): string {
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: clusters.map(({ id, server, ca }) => ({
      name: id,
      server,
      caData: Buffer.from(ca).toString('base64'),
    })),
    users: clusters.map(({ id, adminToken }) => ({ name: id, token: token ?? adminToken })),
    contexts: clusters.map(({ id }) => ({ name: id, cluster: id, user: id })),
    currentContext: clusters[0]?.id ?? '',
  });
  return config.exportConfig();
}
