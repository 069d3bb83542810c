export { z } from 'zod';
export { readAwsSecret } from './aws/secrets.ts';
export {
  type Admission,
  type AdmissionContext,
  type AdmissionHooks,
  type AdmissionOperation,
  type AdmissionOptions,
  admit,
  type ReadOnlyClient,
  type Refusals,
} from './controller/admission/admit.ts';
export {
  type ConditionUpdate,
  findCondition,
  isConditionTrue,
  notReady,
  ready,
  timestamp,
  truncate,
  withConditions,
} from './controller/conditions.ts';
export type { Context, Log, RunContext, StatusOf, Target } from './controller/context.ts';
export {
  type AnyKind,
  type Controller,
  type ControllerOptions,
  defineController,
  type Outcome,
  type PolicyRule,
} from './controller/controller.ts';
export { recordEvent } from './controller/events.ts';
export { addFinalizer, removeFinalizer } from './controller/finalizers.ts';
export { conditionsSchema, type DefinedKind, defineKind, withRules } from './controller/kind.ts';
export { deleteLeftovers } from './controller/leftovers.ts';
export * from './controller/predicates.ts';
export { done, type Result, requeueAfter, TerminalError } from './controller/result.ts';
export { allow } from './controller/rules.ts';
export type {
  ConversionInput,
  ConversionOutput,
  SchemaOr,
  VersionDefinition,
  VersionOptions,
  Versions,
} from './controller/versions/versions.ts';
export { readCapped } from './io/streams.ts';
export * from './kube/builtin-kinds.ts';
export type { Cache } from './kube/cache.ts';
export type { Client } from './kube/client.ts';
export {
  ConnectionError,
  hasStatus,
  isNotFound,
  KubeError,
  messageOf,
  UnknownKindError,
} from './kube/errors.ts';
export { cloneJson, isRecord, sameJson } from './kube/json.ts';
export {
  type Condition,
  type Draft,
  describeObject,
  isControlledBy,
  type Kind,
  type KubeObject,
  type ObjectMeta,
  type ObjectName,
  type ObjectOf,
  type OwnerReference,
  ownedBy,
  type Unstructured,
} from './kube/objects.ts';
export { type Readiness, readinessOf } from './kube/readiness.ts';
export { secretText } from './kube/secrets.ts';
export { type LabelSelector, matchesSelector } from './kube/selectors.ts';
