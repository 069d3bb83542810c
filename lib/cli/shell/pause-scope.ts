import type { Deployment } from '../../deployment/deployment.ts';
import { chooseCluster } from './choose-cluster.ts';
import { UsageError } from './command.ts';

export const PAUSE_FLAG = {
  cluster: {
    type: 'string',
    value: 'ID',
    help: 'only in this cluster; with no CONTROLLER, every controller in it',
  },
} as const;

/** What `--cluster` selects, or undefined for a whole controller. */
export async function pauseScope(
  deployment: Deployment,
  controller: string,
  cluster: string | undefined,
): Promise<{ cluster: string; controllers: string[] } | undefined> {
  if (cluster === undefined) {
    if (!controller) throw new UsageError('CONTROLLER is missing');
    return undefined;
  }
  const chosen = controller ? [deployment.controller(controller)] : deployment.controllers;
  const { id } = chooseCluster(await deployment.describe(), cluster);
  return { cluster: id, controllers: chosen.map(({ name }) => name) };
}
