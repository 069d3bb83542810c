import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Cache } from '../kube/cache.ts';
import type { ClusterAccess } from '../kube/connection.ts';
import { AWS_CLIENT_OPTIONS } from './clients.ts';

const ENDPOINT_TTL_SECONDS = 24 * 3600;
/** A token lasts 15 minutes. */
const TOKEN_REUSE_MS = 10 * 60_000;

export interface EksCluster {
  name: string;
  region?: string;
}

export function endpointCacheKey({ name, region }: EksCluster): string {
  return `eks/${region ?? ''}/${name}`;
}

/** Access as the function's IAM role. Only the endpoint and the CA are cached in the table. */
export async function eksAccess(cluster: EksCluster, cache: Cache): Promise<ClusterAccess> {
  const eks = new EKSClient({ ...AWS_CLIENT_OPTIONS, region: cluster.region });
  let endpoint = await cache.get<{ server: string; ca: string }>(endpointCacheKey(cluster));
  if (!endpoint) {
    const { cluster: found } = await eks.send(new DescribeClusterCommand({ name: cluster.name }));
    if (!found?.endpoint || !found.certificateAuthority?.data) {
      throw new Error(`EKS cluster ${cluster.name} has no endpoint yet; its status is ${found?.status}`);
    }
    endpoint = {
      server: found.endpoint,
      ca: Buffer.from(found.certificateAuthority.data, 'base64').toString(),
    };
    await cache.set(endpointCacheKey(cluster), endpoint, ENDPOINT_TTL_SECONDS);
  }

  let current: { token: string; renewAt: number } | undefined;
  const token = async (): Promise<string> => {
    if (!current || current.renewAt < Date.now()) {
      current = { token: await presignToken(eks, cluster.name), renewAt: Date.now() + TOKEN_REUSE_MS };
    }
    return current.token;
  };
  return { ...endpoint, token };
}

async function presignToken({ config }: EKSClient, clusterName: string): Promise<string> {
  const region = await config.region();
  const hostname = `sts.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const signer = new SignatureV4({
    service: 'sts',
    region,
    credentials: config.credentials,
    sha256: config.sha256,
  });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn: 60 },
  );
  const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${search.join('&')}`).toString('base64url')}`;
}
