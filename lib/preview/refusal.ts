import type { Controller } from '../controller/controller.ts';

/** The ways into a pod or a service through the API server, such as to a Pulumi agent. */
const TUNNEL = /\/(portforward|exec|attach|proxy)$/;

/** Why a controller cannot be previewed: it has effects that a dry run of Kubernetes writes would not stop. */
export function refusalOf(controller: Controller): string | undefined {
  if ('pulumi' in controller) return 'it runs Pulumi';
  const { aws = [], infrastructure, rules = [], honoursDryRun } = controller.options;
  if (honoursDryRun) return undefined;
  const effect =
    (aws.length > 0 && 'declares aws') ||
    (infrastructure && 'declares infrastructure') ||
    (rules.some(({ resources }) => resources.some((name) => TUNNEL.test(name))) && 'calls into pods');
  return effect ? `it ${effect}, and does not declare honoursDryRun` : undefined;
}
