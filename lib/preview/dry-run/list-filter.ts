import type { KubeObject } from '../../kube/objects.ts';
import { clausesOf, parseSelector } from '../../kube/parse-selector.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import { childOf } from './patches.ts';

/** Whether the API server would list this object for a query. */
export function isSelected(object: KubeObject, query: URLSearchParams): boolean {
  const hasField = (clause: string): boolean => {
    const [, path = '', operator, wanted] = /^(.*?)(!=|==?)(.*)$/.exec(clause) ?? [];
    const value = String(path.split('.').reduce(childOf, object as unknown) ?? '');
    return (value === wanted) === (operator !== '!=');
  };
  return (
    matchesSelector(parseSelector(query.get('labelSelector') ?? ''), object.metadata.labels) &&
    clausesOf(query.get('fieldSelector') ?? '').every(hasField)
  );
}
