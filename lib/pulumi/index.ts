export { definePulumiController } from './controller.ts';
export type {
  Outputs,
  PulumiControllerOptions,
  StackChanges,
  StackConfig,
  StackOutput,
  Unavailable,
} from './options.ts';
