import { Deployment, isConditionTrue, Service } from 'outboard';
import type { TestCluster } from 'outboard/testing';
import { Website } from './website.ts';

/** What a user's test of the Website sees: it serves, and loses its Service with its port. */
export async function playWebsite(cluster: TestCluster): Promise<object> {
  const { client } = cluster;
  const metadata = { namespace: await cluster.namespace(), name: 'shop' };
  await client.apply(Website, { metadata, spec: { image: 'shop:1', port: 80 } });
  await cluster.until('it is ready', async () =>
    isConditionTrue(await client.get(Website, metadata), 'Ready'),
  );
  const port = (await client.get(Service, metadata)).spec?.ports?.[0]?.port;

  await client.apply(Website, { metadata, spec: { image: 'shop:1' } });
  const outcomes = (await cluster.settled()).map(({ outcome }) => outcome);
  return {
    port,
    outcomes: [...new Set(outcomes)],
    service: await client.find(Service, metadata),
    replicas: (await client.get(Deployment, metadata)).spec?.replicas,
  };
}
