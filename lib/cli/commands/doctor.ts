import { Deployment } from '../../deployment/deployment.ts';
import { examine } from '../../deployment/doctor/examine.ts';
import { counted, printable } from '../../io/text.ts';
import { chooseCluster } from '../shell/choose-cluster.ts';
import { defineCommand, JSON_FLAG, STACK_FLAG, wholeNumber } from '../shell/command.ts';
import { formatTable, printJson } from '../shell/output.ts';

export default defineCommand({
  summary: 'Check each link from cluster to queue to function and back, and name the fix',
  flags: {
    controller: { type: 'string', value: 'NAME', help: 'only this controller' },
    cluster: { type: 'string', value: 'ID', help: 'only this cluster' },
    timeout: { type: 'string', value: 'SECONDS', help: 'how long a round trip may take (default: 60)' },
    ...JSON_FLAG,
    ...STACK_FLAG,
  },
  async run(_operands, flags) {
    const seconds = wholeNumber('timeout', flags.timeout ?? '60', 1, 3_600);
    const deployment = await Deployment.fromFlags(flags);
    const description = await deployment.describe();
    const only = flags.cluster && chooseCluster(description, flags.cluster).id;
    const findings = await examine({
      deployment,
      description,
      seconds,
      controllers: flags.controller ? [deployment.controller(flags.controller)] : deployment.controllers,
      clusters: description.clusters.filter(({ id }) => !only || id === only),
    });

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
