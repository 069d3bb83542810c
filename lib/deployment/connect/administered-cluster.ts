import { FORWARDER_NAME } from '../../../cdk/in-cluster/forwarder-objects.ts';
import { parseConfig } from '../../formats/forwarder-config.ts';
import { SYSTEM_NAMESPACE } from '../../formats/watch-list.ts';
import { poll } from '../../io/poll.ts';
import { ConfigMap, Secret } from '../../kube/builtin-kinds.ts';
import { Client } from '../../kube/client.ts';
import { type ClusterAccess, Connection } from '../../kube/connection.ts';
import { parseKubeconfig } from '../../kube/kubeconfig.ts';
import { secretText } from '../../kube/secrets.ts';
import { userAccess } from '../user-cluster.ts';

const TOKEN_LIMIT_MS = 30_000;

/** A cluster as its administrator reaches it, by their own kubeconfig. */
export class AdministeredCluster {
  readonly client: Client;
  readonly #access: ClusterAccess;

  private constructor(access: ClusterAccess) {
    this.#access = access;
    this.client = new Client(new Connection(access), { fieldManager: 'outboard' });
  }

  static async open(context: string | undefined): Promise<AdministeredCluster> {
    return new AdministeredCluster(await userAccess(context));
  }

  /** The id under which `outboard manifests` was applied, if it was. */
  async installedId(): Promise<string | undefined> {
    const found = await this.client.find(ConfigMap, { namespace: SYSTEM_NAMESPACE, name: FORWARDER_NAME });
    return found?.data?.['config.json'] && parseConfig(found.data['config.json']).cluster;
  }

  /** Nothing of the administrator's own identity goes into it. */
  async kubeconfigFor(serviceAccount: string, server: string | undefined): Promise<string> {
    const { ca, serverName, skipTlsVerify } = this.#access;
    const cluster = {
      server: server ?? this.#access.server,
      'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
      'tls-server-name': serverName,
      'insecure-skip-tls-verify': skipTlsVerify || undefined,
    };
    const kubeconfig = JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'cluster', cluster }],
      users: [{ name: serviceAccount, user: { token: await this.#tokenOf(serviceAccount) } }],
      contexts: [{ name: 'outboard', context: { cluster: 'cluster', user: serviceAccount } }],
      'current-context': 'outboard',
    });
    // Refuse now what the function would refuse later.
    parseKubeconfig(kubeconfig, "kubectl's context");
    return kubeconfig;
  }

  /** A token in a Secret does not expire, and deleting the Secret revokes it. */
  async #tokenOf(serviceAccount: string): Promise<string> {
    const metadata = {
      namespace: SYSTEM_NAMESPACE,
      name: `${serviceAccount}-token`,
      annotations: { 'kubernetes.io/service-account.name': serviceAccount },
    };
    const issued = async (): Promise<string | undefined> =>
      secretText(
        await this.client.apply(Secret, { metadata, type: 'kubernetes.io/service-account-token' }),
        'token',
      );
    const token = await poll(issued, { everyMs: 200, forMs: TOKEN_LIMIT_MS });
    if (token) return token;
    throw new Error(`service account ${serviceAccount} got no token; apply "outboard manifests" again`);
  }
}
