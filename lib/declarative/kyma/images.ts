import { isRecord } from '../../kube/json.ts';
import type { Unstructured } from '../../kube/objects.ts';

type Node = Record<string, unknown>;

/** `[host[:port]/][path/]name[:tag][@digest]`. Two images are the same if their name and tag are. */
const IMAGE = /^(?:[\w.:-]+\/)*([a-z0-9][a-z0-9._-]*(?::\w[\w.-]*)?)(?:@[\w+.-]+:[0-9a-fA-F]{32,})?$/;

function nameAndTag(image: unknown): string | undefined {
  return typeof image === 'string' && image.length < 1024 ? IMAGE.exec(image)?.[1] : undefined;
}

/**
 * Points Deployments and StatefulSets at a mirror's copies of their images. An operator names its operands' images
 * in environment variables, so those are rewritten too.
 */
export function localized(
  objects: readonly Unstructured[],
  images: readonly string[],
): readonly Unstructured[] {
  if (images.length === 0) return objects;
  const bad = images.find((image) => !nameAndTag(image));
  if (bad !== undefined) throw new Error(`localizedImages: ${JSON.stringify(bad)} is not an image reference`);
  const mirrors = new Map(images.toReversed().map((image) => [nameAndTag(image), image]));
  const mirrorOf = (value: unknown): unknown => mirrors.get(nameAndTag(value)) ?? value;
  const containers = each((container) => ({
    ...container,
    image: mirrorOf(container.image),
    env: each((variable) => ({ ...variable, value: mirrorOf(variable.value) }))(container.env),
  }));
  return objects.map((object) => {
    const { spec } = object;
    const template =
      isRecord(spec) && /^(Deployment|StatefulSet)$/.test(object.kind) ? spec.template : undefined;
    if (!isRecord(template) || !isRecord(template.spec)) return object;
    const pod = {
      ...template.spec,
      containers: containers(template.spec.containers),
      initContainers: containers(template.spec.initContainers),
    };
    return { ...object, spec: { ...(spec as Node), template: { ...template, spec: pod } } };
  });
}

/** What is no list of objects stays as it is, for the server to refuse. */
function each(change: (item: Node) => Node): (list: unknown) => unknown {
  return (list) => (Array.isArray(list) ? list.map((item) => (isRecord(item) ? change(item) : item)) : list);
}
