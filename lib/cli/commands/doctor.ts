import { Deployment } from '../../deployment/deployment.ts';
import { examine } from '../../deployment/doctor/examine.ts';
import type { Finding } from '../../deployment/doctor/finding.ts';
import { counted, printable } from '../../io/text.ts';
import { chooseCluster } from '../shell/choose-cluster.ts';
import {
  defineCommand,
  type FlagValues,
  JSON_FLAG,
  STACK_FLAG,
  UsageError,
  wholeNumber,
} from '../shell/command.ts';
import { formatTable, printJson } from '../shell/output.ts';

const FLAGS = {
  controller: { type: 'string', value: 'NAME', help: 'only this controller' },
  cluster: { type: 'string', value: 'ID', help: 'only this cluster' },
  timeout: { type: 'string', value: 'SECONDS', help: 'how long a round trip may take (default: 60)' },
  'before-deploy': {
    type: 'boolean',
    help: 'check the account and its EKS clusters against what "cdk synth" made, by calls that only read',
  },
  assembly: {
    type: 'string',
    value: 'FOLDER',
    help: 'with --before-deploy, what to check (default: cdk.out)',
  },
  ...JSON_FLAG,
  ...STACK_FLAG,
} as const;

export default defineCommand({
  summary: 'Check each link from cluster to queue to function and back, and name the fix',
  flags: FLAGS,
  async run(_operands, flags) {
    const findings = await (flags['before-deploy'] ? beforeDeploy(flags) : afterDeploy(flags));
    if (flags.json) printJson(findings);
    else {
      const rows = findings.map(({ status, subject, check, detail }) => [status, subject, check, detail]);
      console.log(formatTable([['STATUS', 'SUBJECT', 'CHECK', 'DETAIL'], ...rows]));
      for (const { subject, check, fix } of findings)
        if (fix) console.log(printable(`\nTo fix ${subject} (${check}): ${fix}`));
    }
    const failed = findings.filter(({ status }) => status === 'failed').length;
    if (failed > 0) throw new Error(`${counted(failed, 'check')} failed`);
  },
});

async function beforeDeploy(flags: FlagValues<typeof FLAGS>): Promise<Finding[]> {
  const misplaced = (['controller', 'cluster', 'timeout', 'stack'] as const).find((name) => flags[name]);
  if (misplaced) throw new UsageError(`--before-deploy checks the whole assembly; leave out --${misplaced}`);
  const { examineAssembly } = await import('../shell/deploy-plan.ts');
  return examineAssembly(flags.assembly ?? 'cdk.out');
}

async function afterDeploy(flags: FlagValues<typeof FLAGS>): Promise<Finding[]> {
  if (flags.assembly) throw new UsageError('--assembly needs --before-deploy');
  const seconds = wholeNumber('timeout', flags.timeout ?? '60', 1, 3_600);
  const deployment = await Deployment.fromFlags(flags);
  const description = await deployment.describe();
  const only = flags.cluster && chooseCluster(description, flags.cluster).id;
  return examine({
    deployment,
    description,
    seconds,
    controllers: flags.controller ? [deployment.controller(flags.controller)] : deployment.controllers,
    clusters: description.clusters.filter(({ id }) => !only || id === only),
  });
}
