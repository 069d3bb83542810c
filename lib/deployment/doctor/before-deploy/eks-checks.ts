import {
  type Cluster,
  DescribeAddonCommand,
  DescribeClusterCommand,
  type EKSClient,
  ResourceNotFoundException,
} from '@aws-sdk/client-eks';
import type { DescribedCluster } from '../../../formats/description.ts';
import { controlPlaneTurn } from '../../control-plane.ts';
import { failed, ok, type Verdict, warning } from '../finding.ts';

const POD_IDENTITY_ADDON = 'eks-pod-identity-agent';

/** An EKS cluster, and the flags that name it to `aws eks`. */
export interface FoundCluster extends Cluster {
  flags: string;
}

export async function findCluster(eks: EKSClient, name: string): Promise<FoundCluster | undefined> {
  await controlPlaneTurn();
  const { cluster } = (await eks.send(new DescribeClusterCommand({ name })).catch(unlessMissing)) ?? {};
  return cluster && { ...cluster, flags: `--region ${await eks.config.region()} --name ${name}` };
}

export function verdictOnAuthentication({ accessConfig, flags }: FoundCluster): Verdict {
  const mode = accessConfig?.authenticationMode ?? 'CONFIG_MAP';
  if (mode !== 'CONFIG_MAP') return ok(`its mode is ${mode}`);
  return failed(
    'its mode is CONFIG_MAP, which refuses access entries',
    `run "aws eks update-cluster-config ${flags} --access-config authenticationMode=API_AND_CONFIG_MAP", which cannot be undone`,
  );
}

/** Outside a VPC, a function's address is any of AWS's. */
export function verdictOnEndpoint({ resourcesVpcConfig = {} }: FoundCluster, isInVpc: boolean): Verdict {
  const { endpointPublicAccess, endpointPrivateAccess, publicAccessCidrs = [], vpcId } = resourcesVpcConfig;
  if (endpointPublicAccess && publicAccessCidrs.includes('0.0.0.0/0')) return ok('it is public');
  const limit = endpointPublicAccess ? `it admits only ${publicAccessCidrs.join(', ')}` : 'it is private';
  const admit = `set eks.securityGroupId to ${resourcesVpcConfig.clusterSecurityGroupId}`;
  if (!isInVpc) {
    const fix = endpointPrivateAccess
      ? `set vpc to ${vpcId}, and ${admit}`
      : 'set vpc to one whose NAT address is in publicAccessCidrs, or turn on private access';
    return failed(`${limit}, and the functions are in no VPC`, fix);
  }
  return warning(
    `${limit}; only a deploy can show that the functions get through`,
    endpointPrivateAccess
      ? `run the functions in ${vpcId} or a VPC with a route to it, and ${admit}`
      : "check that the address of the VPC's NAT gateway is in publicAccessCidrs",
  );
}

export async function checkPodIdentity(eks: EKSClient, found: FoundCluster): Promise<Verdict> {
  if (found.computeConfig?.enabled) return ok('Auto Mode has the agent built in');
  await controlPlaneTurn();
  const command = new DescribeAddonCommand({ clusterName: found.name, addonName: POD_IDENTITY_ADDON });
  const { addon } = (await eks.send(command).catch(unlessMissing)) ?? {};
  if (addon) return ok(`the add-on is ${addon.status}`);
  // The agent can also be installed by Helm, which EKS does not see.
  return warning(
    `it lacks the add-on ${POD_IDENTITY_ADDON}, from which the forwarder gets its credentials`,
    `run "aws eks create-addon ${found.flags.replace('--name', '--cluster-name')} --addon-name ${POD_IDENTITY_ADDON}", or set oidcProviderArn`,
  );
}

/** CloudFormation makes a resource under its new logical id before it deletes the old, and EKS refuses the twin. */
export function verdictOnMove(planned: DescribedCluster, deployed: DescribedCluster | undefined): Verdict {
  if (!deployed || deployed.manageAccess === false || planned.manageAccess === false)
    return ok('no access entry would be made twice');
  const originalId = deployed.originalId ?? deployed.id;
  if ((planned.originalId ?? planned.id) !== originalId)
    return failed(`it was deployed as "${originalId}"`, `give the cluster "originalId": "${originalId}"`);
  // A description of the first release names no group.
  if (deployed.group !== undefined && planned.group !== deployed.group) {
    return failed(
      `it was deployed in group "${deployed.group}"`,
      'keep its group, or first deploy once with eks.manageAccess false and no oidcProviderArn',
    );
  }
  return ok('its access entries keep their place');
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ResourceNotFoundException) return undefined;
  throw error;
}
