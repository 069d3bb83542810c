import { Stack } from 'aws-cdk-lib';
import type { Role } from 'aws-cdk-lib/aws-iam';
import { type ClusterConfig, kubeconfigSecretName } from '../../lib/formats/cluster-config.ts';
import { acknowledge, allow } from '../compute/function-base.ts';

/** A role's policies hold 10,240 characters, so a fleet's names become patterns. */
const MAX_NAMES = 16;

/** Lets a controller read its own kubeconfigs and look up the EKS clusters. */
export function allowClusters(role: Role, controller: string, clusters: readonly ClusterConfig[]): void {
  const stack = Stack.of(role);
  const secrets = `arn:${stack.partition}:secretsmanager:${stack.region}:${stack.account}:secret`;
  const prefixes = secretPatterns(clusters.flatMap((cluster) => cluster.kubeconfigSecretPrefix ?? []));
  // Secrets Manager ends each ARN with six random characters.
  const secretArns = prefixes.map(
    (prefix) => `${secrets}:${kubeconfigSecretName(prefix, controller)}-??????`,
  );
  allow(role, ['secretsmanager:GetSecretValue'], secretArns);

  const eksClusters = clusters.flatMap(({ eks }) => eks ?? []);
  const described =
    eksClusters.length <= MAX_NAMES
      ? eksClusters
      : [...Map.groupBy(eksClusters, ({ region }) => region)].map(([region, inRegion]) => ({
          region,
          name: patternOf(inRegion.map(({ name }) => name)),
        }));
  const clusterArns = described.map(({ name, region }) =>
    stack.formatArn({ service: 'eks', region, resource: 'cluster', resourceName: name }),
  );
  allow(role, ['eks:DescribeCluster'], clusterArns);

  if (Math.max(eksClusters.length, clusters.length - eksClusters.length) > MAX_NAMES)
    acknowledge(role, 'IAM5', "A fleet's clusters do not fit in a policy, so it names what they start with.");
}

/** One pattern for each top folder, so that none matches every secret of the account. */
function secretPatterns(prefixes: string[]): string[] {
  if (prefixes.length <= MAX_NAMES) return prefixes;
  const folders = Map.groupBy(prefixes, (prefix) => prefix.replace(/(?<=\/).*/, ''));
  if (folders.size > MAX_NAMES) {
    throw new Error(
      `the clusters' secrets are in ${folders.size} top folders, and a policy has room for ${MAX_NAMES}; start each kubeconfigSecretPrefix alike, as in "fleet/ID"`,
    );
  }
  return [...folders.values()].map(patternOf);
}

function patternOf([first = '', ...others]: string[]): string {
  if (others.length === 0) return first;
  let shared = first;
  while (!others.every((name) => name.startsWith(shared))) shared = shared.slice(0, -1);
  return `${shared}*`;
}
