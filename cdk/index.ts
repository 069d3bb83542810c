export type { ControllerOutput } from '../lib/formats/description.ts';
export type { Network, NetworkProps } from './access/network.ts';
export type { AdmissionFunction } from './compute/admission.ts';
export { bundleForConfigMap } from './compute/bundle.ts';
export {
  ControllerFunction,
  type ControllerFunctionProps,
  type ControllerProps,
  type FunctionPlan,
  type Infrastructure,
} from './compute/controller-function.ts';
export type { SharedFunctionProps } from './compute/function-base.ts';
export type { TriggerFunction, TriggerFunctionProps } from './compute/triggers.ts';
export type { Webhook, WebhookFunctionProps, WebhookProps } from './compute/webhook.ts';
export { Outboard } from './outboard.ts';
export type { ClusterProps, EksProps } from './settings/clusters.ts';
export type { OutboardProps } from './settings/props.ts';
