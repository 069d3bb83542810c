import type { Routing } from './routes.ts';

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
  /** Grants the rule in this namespace only. */
  namespace?: string;
}

/** What a cluster must know of a controller, as JSON. */
export interface Declaration extends Routing {
  name: string;
  crds: { apiVersion: string; kind: string; metadata: { name: string }; [field: string]: unknown }[];
  rules: PolicyRule[];
}
