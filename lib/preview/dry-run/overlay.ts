import type { CustomResourceDefinition } from '../../kube/builtin-kinds.ts';
import { KubeError } from '../../kube/errors.ts';
import type { ObjectOf, Unstructured } from '../../kube/objects.ts';
import { isSelected } from './list-filter.ts';
import { idOf, type RequestTarget } from './target.ts';

/** An object that the run would have written. */
export interface Written {
  target: RequestTarget;
  /** As the cluster has it. */
  stored: Unstructured | undefined;
  /** As the run's writes would have left it. */
  current: Unstructured | undefined;
  /** Why the server could not try the write, if it could not. */
  unchecked?: string;
  /** Each field manager's last apply, so that its next can drop fields. */
  applied: Map<string, unknown>;
}

type Definition = ObjectOf<typeof CustomResourceDefinition>;

export interface Page {
  kind?: string;
  items: Unstructured[] | null;
  metadata: { continue?: string };
}

/** What one run's writes would have made of one cluster. */
export class Overlay {
  readonly written = new Map<string, Written>();

  /** A page of a list, as it would be. The written objects all come on the last page. */
  page(target: RequestTarget, page: Page): Page {
    const { group, plural, namespace, query } = target;
    const isWritten = ({ metadata }: Unstructured): boolean =>
      this.written.has(idOf({ ...target, ...metadata }));
    const listed = [...this.written.values()]
      .filter(({ target: its }) => its.group === group && its.plural === plural && !its.subresource)
      .filter(({ target: its }) => !namespace || its.namespace === namespace)
      .flatMap(({ current }) => (current && isSelected(current, query) ? [current] : []));
    const others = (page.items ?? []).filter((item) => !isWritten(item));
    return { ...page, items: page.metadata.continue ? others : [...others, ...listed] };
  }

  /** The objects that exist only here. */
  get created(): Unstructured[] {
    return [...this.written.values()].flatMap(({ stored, current }) => (current && !stored ? [current] : []));
  }

  /** The specs of the CRDs that exist only here. */
  get definitions(): Definition['spec'][] {
    const definitions = this.created.filter(({ kind }) => kind === 'CustomResourceDefinition');
    return (definitions as unknown as Definition[]).map(({ spec }) => spec);
  }

  /** The CRD that exists only here and defines a request's kind. */
  definitionOf({ group, plural }: RequestTarget): Definition['spec'] | undefined {
    return this.definitions.find((spec) => spec.group === group && spec.names.plural === plural);
  }

  /** What those CRDs add to the discovery of a group version. */
  resourcesAt(path: string): { name: string; kind: string; namespaced: boolean }[] {
    return this.definitions
      .filter(({ group, versions }) => versions.some(({ name }) => path === `/apis/${group}/${name}`))
      .map(({ names, scope }) => ({ name: names.plural, kind: names.kind, namespaced: scope !== 'Cluster' }));
  }
}

export function notFound({ plural, name }: RequestTarget): KubeError {
  return new KubeError(404, `${plural} "${name}" not found`, 'NotFound', { name, kind: plural });
}
