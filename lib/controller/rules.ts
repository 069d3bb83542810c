import type { PolicyRule } from '../formats/declaration.ts';
import { groupOf, type Kind, type KubeObject } from '../kube/objects.ts';

/** The RBAC rule for a kind, or for one of its subresources. */
export function allow(kind: Kind<KubeObject, unknown>, verbs: string[], subresource?: string): PolicyRule {
  const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
  return { apiGroups: [groupOf(kind)], resources: [resource], verbs };
}
