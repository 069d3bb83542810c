import { defineKind, type ObjectOf, withRules, z } from 'outboard';

const strings = z.record(z.string(), z.string());

const labelSelector = z.object({
  matchLabels: strings.optional(),
  matchExpressions: z
    .array(
      z.object({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

/** All that decides what a cluster gets. */
const release = {
  template: z
    .object({ labels: strings.optional(), annotations: strings.optional(), spec: z.looseObject({}) })
    .describe(
      "Each cluster's Manifest. Text in it may hold {{ cluster.id }}, {{ labels.KEY }} and {{ values.KEY }}.",
    ),
  values: z.looseObject({}).optional(),
  clusterValues: z.record(z.string(), z.looseObject({})).optional().describe('By cluster id, over `values`.'),
};

const wave = z.object({
  selector: labelSelector.optional().describe('Of the clusters that no earlier wave took. By default, all.'),
  count: z.int().min(1).optional().describe('Only this many of them, in order of id.'),
  maxUnreachable: z
    .int()
    .min(0)
    .default(0)
    .describe('How many the next wave need not wait for, of those that the release never reached.'),
});

const clusterStatus = z.object({
  id: z.string(),
  wave: z.int().optional(),
  state: z.enum(['Pending', 'Progressing', 'Ready', 'Failed', 'Unreachable', 'Unselected', 'Removing']),
  version: z.string().optional().describe('What was last seen Ready there.'),
  message: z.string().optional(),
  applied: z.string().optional().describe('A hash of the Manifest that it was last given.'),
  appliedAt: z.string().optional(),
  proven: z.string().optional().describe('A hash of the Manifest that was last seen Ready there.'),
});

export const ManifestSet = defineKind({
  apiVersion: 'outboard.dev/v1alpha1',
  kind: 'ManifestSet',
  namespaced: false,
  description: 'Gives each selected cluster a Manifest, and rolls changes out in waves.',
  spec: z.object({
    clusterSelector: labelSelector.describe('{} selects every cluster, the hub too.'),
    namespace: withRules(z.string().max(63).default('default'), {
      rule: 'self == oldSelf',
      message: 'the namespace cannot change, since its Manifests would stay behind',
    }).describe('Of the Manifests. It must exist in each cluster.'),
    ...release,
    waves: z.array(wave).max(50).default([]).describe('Clusters that no wave takes come last.'),
    progressDeadlineSeconds: z
      .int()
      .min(1)
      .default(600)
      .describe('A cluster that is not Ready by then has failed.'),
    prune: z
      .boolean()
      .default(false)
      .describe('Uninstall where a cluster stops matching, and when the set is deleted.'),
  }),
  status: z.object({
    upToDate: z
      .string()
      .optional()
      .describe('How many of the selected clusters run the template, as in 3/5.'),
    clusters: z.array(clusterStatus).optional(),
    stable: z.object(release).optional().describe('The last release that passed every wave.'),
  }),
  columns: [
    { name: 'Up to date', jsonPath: '.status.upToDate' },
    { name: 'Reason', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

export type ManifestSetObject = ObjectOf<typeof ManifestSet>;
export type Release = Pick<ManifestSetObject['spec'], keyof typeof release>;
export type Wave = z.output<typeof wave>;
export type ClusterStatus = z.output<typeof clusterStatus>;
