export { defineDeclarativeController } from './controller.ts';
export type {
  DeclarativeOptions,
  Hook,
  HookContext,
  Intervals,
  TargetCluster,
  Transform,
} from './options.ts';
export { type Layer, type OciSource, ociLayer, parseObjects } from './source/source.ts';
export { type DeclarativeStatus, declarativeStatus, type Verdict } from './state/status.ts';
export { KYMA_NAME_LABEL, kymaCluster, TargetGoneError } from './target.ts';
