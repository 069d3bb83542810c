import { Token } from 'aws-cdk-lib';
import { z } from 'zod';
import type { DescribedCluster } from '../../lib/formats/description.ts';
import { CLUSTER_ID } from '../../lib/formats/message.ts';
import { checked } from './check.ts';

export interface EksProps {
  readonly name: string;
  /** @default the stack's */
  readonly region?: string;
  /**
   * Whether the stack makes the cluster's access entries and Pod Identity association. It can do so only in its
   * own region. Where it does not, `outboard manifests` prints the commands that do.
   * @default true
   */
  readonly manageAccess?: boolean;
  /**
   * The security group of a private endpoint. It gets a rule that admits the functions on port 443.
   * @default no rule is added
   */
  readonly securityGroupId?: string;
}

export interface ClusterProps {
  /** Part of every key, so changing it makes every object of the cluster new. */
  readonly id: string;
  /**
   * The id under which the cluster was first deployed. Set it when you change `id`, and keep it: CloudFormation
   * would otherwise make the cluster's access entries again before it deletes them, which EKS refuses.
   * @default `id`
   */
  readonly originalId?: string;
  /** What controllers and ManifestSets select it by. @default none */
  readonly labels?: Record<string, string>;
  /** Reach the cluster by EKS IAM authentication. */
  readonly eks?: EksProps;
  /**
   * Reach it by kubeconfigs in Secrets Manager, one for each controller, named `PREFIX/CONTROLLER`.
   * @default `outboard/ID`, unless `eks` is set
   */
  readonly kubeconfigSecretPrefix?: string;
  /**
   * The IAM identity provider of the cluster's service account tokens: IRSA on EKS, and the same elsewhere.
   * @default the forwarder uses Pod Identity on EKS, and access keys in a Secret elsewhere
   */
  readonly oidcProviderArn?: string;
  /**
   * Clusters of one group keep their access entries and roles in one nested stack, as a stack holds 500 resources.
   * @default in the stack itself
   */
  readonly group?: string;
  /**
   * Leaves the forwarder's user and group ids to OpenShift, which refuses a pod that picks its own.
   * @default false
   */
  readonly openShift?: boolean;
}

export type Cluster = DescribedCluster & Pick<EksProps, 'securityGroupId'>;

const NAME_RULE = 'must be at most 63 lower-case letters, digits and hyphens';

const text = (pattern: RegExp, rule: string): z.ZodType<string> =>
  z
    .string()
    .refine((value) => !Token.isUnresolved(value), {
      error: 'is known only at deploy time, but must be plain text',
      abort: true,
    })
    .regex(pattern, rule);

const clusterSchema = z.strictObject({
  id: text(CLUSTER_ID, NAME_RULE),
  originalId: text(CLUSTER_ID, NAME_RULE).optional(),
  labels: z.record(text(/./, 'is empty'), text(/^/, '')).optional(),
  eks: z
    .strictObject({
      name: text(/^[0-9A-Za-z][-\w]{0,99}$/, "must be the cluster's name, not its ARN"),
      region: text(/^[a-z]+(-[a-z]+)+-\d+$/, 'must be a region, such as eu-west-1').optional(),
      manageAccess: z.boolean().optional(),
      securityGroupId: z
        .string()
        .refine((id) => Token.isUnresolved(id) || /^sg-[0-9a-f]+$/.test(id), 'must be an id, such as sg-0abc')
        .optional(),
    })
    .optional(),
  kubeconfigSecretPrefix: text(
    /^[-\w/+=.@]{0,199}[-\w+=.@]$/,
    "must be the start of a secret's name, with no ARN, wildcard or closing slash",
  ).optional(),
  oidcProviderArn: text(
    /^arn:aws[-a-z]*:iam::\d{12}:oidc-provider\/[-\w./:]+$/,
    'must be arn:aws:iam::ACCOUNT:oidc-provider/ISSUER',
  ).optional(),
  group: text(CLUSTER_ID, NAME_RULE).optional(),
  openShift: z.boolean().optional(),
});

export function resolveClusters(entries: readonly unknown[]): Cluster[] {
  if (entries.length === 0) throw new Error('clusters is empty; name at least one, such as [{"id":"prod"}]');
  const clusters = entries.map(resolveCluster);
  const ids = new Set<string>();
  const originalIds = new Set<string>();
  const idByAddress = new Map<string, string>();
  for (const { id, originalId = id, eks, kubeconfigSecretPrefix } of clusters) {
    if (ids.has(id)) throw new Error(`cluster id "${id}" is used twice; give each cluster its own`);
    ids.add(id);
    if (originalIds.has(originalId))
      throw new Error(`two clusters began as "${originalId}"; give the newer one any unused originalId`);
    originalIds.add(originalId);
    // Two keys for one object would let two reconciles of it run at once.
    const address = eks ? `EKS cluster ${eks.name} ${eks.region ?? ''}` : `secrets ${kubeconfigSecretPrefix}`;
    const twin = idByAddress.get(address);
    if (twin) throw new Error(`clusters "${twin}" and "${id}" both use ${address.trim()}; list it once`);
    idByAddress.set(address, id);
  }
  return clusters;
}

function resolveCluster(entry: unknown, index: number): Cluster {
  const given = (typeof entry === 'string' ? { id: entry } : entry) as { id?: unknown } | null;
  const { eks, kubeconfigSecretPrefix, ...common } = checked(
    `cluster ${JSON.stringify(given?.id) ?? `number ${index + 1}`}`,
    clusterSchema,
    given,
    '{"id":"prod","eks":{"name":"my-cluster"}}, or {"id":"edge"} for one reached by kubeconfig',
  );
  if (!eks) return { ...common, kubeconfigSecretPrefix: kubeconfigSecretPrefix ?? `outboard/${common.id}` };
  if (kubeconfigSecretPrefix)
    throw new Error(`cluster "${common.id}" has both eks and kubeconfigSecretPrefix; keep one`);
  const { name, region, ...access } = eks;
  return { ...common, ...access, eks: { name, region } };
}
