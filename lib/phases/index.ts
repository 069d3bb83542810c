// The engine behind package-operator's ObjectSets, for any owner kind: it applies objects phase by phase, gates each
// phase on probes, and hands objects from one revision to the next. `rollout` applies and tears down, `ownership`
// decides who may write an object, `probes` and `status` report, `api` holds the kinds, and `go-compat` holds what
// exists only to match Go's bytes.

export * from './api/kinds.ts';
export { CACHED_FINALIZER, PHASE_CLASS_LABEL } from './api/names.ts';
export { isAmong, referenceTo } from './api/references.ts';
export type { AvailabilityProbe, ObjectReference, Phase, PhaseObject } from './api/schemas.ts';
export { templateHash } from './go-compat/template-hash.ts';
export { observe } from './ownership/observers.ts';
export { type OwnerObject, PhaseOwner, type PhaseOwnerOptions } from './ownership/owner.ts';
export { delegateName, isObjectName, previousOwners, previousSets } from './ownership/previous.ts';
export {
  type Delegate,
  definePhaseController,
  PHASE_OBJECTS_ROUTE,
  type PhaseControllerOptions,
} from './phase-controller.ts';
export { compileProbes, type Prober } from './probes/probes.ts';
export { duplicatesIn } from './rollout/locate.ts';
export { type PhaseResult, reconcilePhase } from './rollout/reconcile.ts';
export { inlineSlices } from './rollout/slices.ts';
export { isOrphaning, needsTeardown, orphanPhase, stillControls, teardownPhase } from './rollout/teardown.ts';
export {
  AdoptionRefusedError,
  ExternalObjectNotFoundError,
  isRefusal,
  NotOwnedByPreviousRevisionError,
  PreflightError,
  RevisionCollisionError,
} from './status/errors.ts';
export { currentCondition, mappedConditionsOf, nextConditions } from './status/mapping.ts';
export {
  availability,
  blocked,
  MISCONFIGURATION_RETRY_SECONDS,
  PAUSED,
  type Setback,
  setbackOf,
  teardownSetbackOf,
} from './status/setbacks.ts';
