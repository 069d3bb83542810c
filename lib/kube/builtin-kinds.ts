import type * as k8s from '@kubernetes/client-node';
import type { Kind, KindIdentity, KubeObject, Unstructured } from './objects.ts';

/** A client-node model as it travels in JSON: timestamps are text and nothing is renamed. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Name}` ? Name : K]: Wire<T[K]> }
      : T;

export type Builtin<Model> = Omit<Wire<Model>, keyof KubeObject> & KubeObject;

export interface KindReference {
  apiVersion: string;
  kind: string;
  /** @default the kind in lower case, in the English plural */
  plural?: string;
  /** @default true */
  namespaced?: boolean;
}

/**
 * Refers to a kind that is built in or whose CRD someone else installs. `Body` is its `spec`, `status`, …
 * `outboard import` writes these calls from the CRDs, and so guesses neither plural nor scope.
 */
export function existingKind<Body = Unstructured, Name extends string = string>(
  reference: KindReference & { kind: Name; namespaced?: true },
): Kind<Builtin<Body>> & KindIdentity<Name, true>;
export function existingKind<Body = Unstructured, Name extends string = string>(
  reference: KindReference & { kind: Name },
): Kind<Builtin<Body>> & KindIdentity<Name>;
export function existingKind(reference: KindReference): Kind {
  const { apiVersion, kind, plural = pluralOf(kind), namespaced = true } = reference;
  return { apiVersion, kind, plural, namespaced };
}

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

const namespaced = <Model, Name extends string>(
  apiVersion: string,
  kind: Name,
): Kind<Builtin<Model>> & KindIdentity<Name, true> => existingKind<Model, Name>({ apiVersion, kind });
const clusterScoped = <Model, Name extends string>(
  apiVersion: string,
  kind: Name,
): Kind<Builtin<Model>> & KindIdentity<Name> =>
  existingKind<Model, Name>({ apiVersion, kind, namespaced: false });

const RBAC = 'rbac.authorization.k8s.io/v1';
const NETWORKING = 'networking.k8s.io/v1';

export const ConfigMap = namespaced<k8s.V1ConfigMap, 'ConfigMap'>('v1', 'ConfigMap');
export const Secret = namespaced<k8s.V1Secret, 'Secret'>('v1', 'Secret');
export const Service = namespaced<k8s.V1Service, 'Service'>('v1', 'Service');
export const ServiceAccount = namespaced<k8s.V1ServiceAccount, 'ServiceAccount'>('v1', 'ServiceAccount');
export const Pod = namespaced<k8s.V1Pod, 'Pod'>('v1', 'Pod');
export const PersistentVolumeClaim = namespaced<k8s.V1PersistentVolumeClaim, 'PersistentVolumeClaim'>(
  'v1',
  'PersistentVolumeClaim',
);
export const KubeEvent = namespaced<k8s.CoreV1Event, 'Event'>('v1', 'Event');
export const Namespace = clusterScoped<k8s.V1Namespace, 'Namespace'>('v1', 'Namespace');
export const KubeNode = clusterScoped<k8s.V1Node, 'Node'>('v1', 'Node');
export const Deployment = namespaced<k8s.V1Deployment, 'Deployment'>('apps/v1', 'Deployment');
export const StatefulSet = namespaced<k8s.V1StatefulSet, 'StatefulSet'>('apps/v1', 'StatefulSet');
export const DaemonSet = namespaced<k8s.V1DaemonSet, 'DaemonSet'>('apps/v1', 'DaemonSet');
export const Job = namespaced<k8s.V1Job, 'Job'>('batch/v1', 'Job');
export const CronJob = namespaced<k8s.V1CronJob, 'CronJob'>('batch/v1', 'CronJob');
export const Ingress = namespaced<k8s.V1Ingress, 'Ingress'>(NETWORKING, 'Ingress');
export const NetworkPolicy = namespaced<k8s.V1NetworkPolicy, 'NetworkPolicy'>(NETWORKING, 'NetworkPolicy');
export const Role = namespaced<k8s.V1Role, 'Role'>(RBAC, 'Role');
export const RoleBinding = namespaced<k8s.V1RoleBinding, 'RoleBinding'>(RBAC, 'RoleBinding');
export const ClusterRole = clusterScoped<k8s.V1ClusterRole, 'ClusterRole'>(RBAC, 'ClusterRole');
export const ClusterRoleBinding = clusterScoped<k8s.V1ClusterRoleBinding, 'ClusterRoleBinding'>(
  RBAC,
  'ClusterRoleBinding',
);
export const CustomResourceDefinition = clusterScoped<
  k8s.V1CustomResourceDefinition,
  'CustomResourceDefinition'
>('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
