import { clusterObjects, identityOf } from '../../cdk/in-cluster/cluster-objects.ts';
import { FORWARDER_NAME } from '../../cdk/in-cluster/forwarder-objects.ts';
import type { Controller } from '../controller/controller.ts';
import { declarationOf } from '../controller/declaration.ts';
import { DESCRIPTION_VERSION, type Description } from '../formats/description.ts';
import { SYSTEM_NAMESPACE } from '../formats/watch-list.ts';
import { pollUntil } from '../io/poll.ts';
import type { Connection } from '../kube/connection.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Unstructured } from '../kube/objects.ts';
import { resourcePath } from '../kube/paths.ts';
import type { LocalCluster } from '../local/cluster/cluster.ts';
import { installObjects } from '../local/cluster/install.ts';
import { REGION } from '../local/stack/aws/account.ts';
import { isSaved, restoreObjects } from './restore-objects.ts';

const GRANT_LIMIT_MS = 30_000;

/** Installs what `outboard manifests` would print, less the forwarder, and connects as each controller. */
export async function installControllers(
  cluster: LocalCluster,
  controllers: readonly Controller[],
  extras: readonly Unstructured[],
): Promise<Map<Controller, Connection>> {
  const description: Description = {
    v: DESCRIPTION_VERSION,
    clusters: [{ id: cluster.id, kubeconfigSecretPrefix: cluster.id }],
    controllers: controllers.map(declarationOf),
    forwarderScript: '',
  };
  const objects = clusterObjects({ description, cluster: cluster.id, region: REGION, queueUrls: {} });
  await installObjects(
    cluster.client,
    extras.filter((object) => !isSaved(object)),
  );
  await installObjects(
    cluster.client,
    objects.filter(({ metadata }) => metadata.name !== FORWARDER_NAME),
  );

  await restoreObjects(cluster.client, extras.filter(isSaved));

  const connections = new Map<Controller, Connection>();
  for (const controller of controllers) {
    const token = await cluster.serviceAccountToken({
      namespace: SYSTEM_NAMESPACE,
      name: identityOf(controller.name),
    });
    connections.set(controller, cluster.connect(token));
  }
  for (const [controller, connection] of connections) await untilGranted(controller, connection);
  return connections;
}

/** The authorizer learns of a binding a moment after it is stored, and here a refused first run would not retry. */
async function untilGranted({ kinds }: Controller, connection: Connection): Promise<void> {
  for (const kind of kinds) {
    const mayList = (): Promise<boolean> =>
      connection.send({ method: 'GET', path: resourcePath(kind, {}, { limit: 1 }) }).then(
        () => true,
        (error) => !hasStatus(error, 403),
      );
    await pollUntil(`the controller may list ${kind.plural}`, mayList, {
      everyMs: 25,
      forMs: GRANT_LIMIT_MS,
    });
  }
}
