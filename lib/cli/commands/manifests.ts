import { dump } from 'js-yaml';
import { clusterObjects } from '../../../cdk/in-cluster/cluster-objects.ts';
import { nextSteps } from '../../../cdk/in-cluster/next-steps.ts';
import { Deployment } from '../../deployment/deployment.ts';
import { CLUSTER_FLAG, chooseCluster } from '../shell/choose-cluster.ts';
import { defineCommand, STACK_FLAG } from '../shell/command.ts';

export default defineCommand({
  summary: 'Print what a cluster needs: CRDs, RBAC and the forwarder',
  flags: {
    ...CLUSTER_FLAG,
    image: { type: 'string', value: 'IMAGE', help: "the forwarder's Node 24 image, such as your mirror's" },
    'no-crds': { type: 'boolean', help: "leave out the CRDs, to keep another project's" },
    ...STACK_FLAG,
  },
  async run(_operands, flags) {
    const deployment = await Deployment.fromFlags(flags);
    const description = await deployment.describe();
    const cluster = chooseCluster(description, flags.cluster);
    const { stackName, region, queueUrls, backlogUrls } = deployment;
    const objects = clusterObjects({
      description,
      cluster: cluster.id,
      stackName,
      region,
      queueUrls,
      backlogUrls,
      image: flags.image,
    });

    const steps = nextSteps(cluster, deployment);
    const documents = objects
      .filter(({ kind }) => !flags['no-crds'] || kind !== 'CustomResourceDefinition')
      .map((object) => dump(object, { skipInvalid: true, noRefs: true, lineWidth: -1 }));
    process.stdout.write(`---\n${steps.map((line) => `# ${line}\n`).join('')}${documents.join('---\n')}`);
    // Whoever pipes this into kubectl never sees the comments.
    if (steps.length > 0 && process.stderr.isTTY && !process.stdout.isTTY) console.error(steps.join('\n'));
  },
});
