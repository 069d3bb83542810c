import { reconciledKinds } from '../../deployment/key-remote.ts';
import type { Description } from '../../formats/description.ts';
import { isKeyName, isKeyNamespace, type Key } from '../../formats/message.ts';
import { groupKind } from '../../kube/objects.ts';
import { CLUSTER_FLAG, chooseCluster } from './choose-cluster.ts';
import { UsageError } from './command.ts';

export const KEY_FLAGS = {
  ...CLUSTER_FLAG,
  kind: {
    type: 'string',
    value: 'KIND',
    help: 'for a controller of several kinds (default: each that fits)',
  },
} as const;

export interface KeyOperand {
  /** Undefined when none was written. That means cluster scope or, as in kubectl, `default`. */
  namespace: string | undefined;
  name: string;
}

export function parseKeyOperand(text: string): KeyOperand {
  const [name = '', namespace, ...rest] = text.split('/').reverse();
  const hasBadNamespace = namespace !== undefined && !(namespace && isKeyNamespace(namespace));
  if (rest.length > 0 || hasBadNamespace || !isKeyName(name))
    throw new UsageError(`"${text}" is not a key; write NAMESPACE/NAME, or NAME`);
  return { namespace, name };
}

/** The `qualifiedName`s that an operand stands for. */
export function spellingsOf({ namespace, name }: KeyOperand): string[] {
  return namespace ? [`${namespace}/${name}`] : [name, `default/${name}`];
}

/** The keys that an operand can mean: one for each of the controller's kinds that fits. */
export function keysOf(
  description: Description,
  controller: string,
  { namespace, name }: KeyOperand,
  flags: { cluster?: string; kind?: string },
): Key[] {
  const cluster = chooseCluster(description, flags.cluster).id;
  const kinds = reconciledKinds(description, controller);
  const wanted = flags.kind?.toLowerCase();
  const named = kinds.filter(
    (kind) => !wanted || [kind.kind, groupKind(kind)].some((each) => each.toLowerCase() === wanted),
  );
  if (named.length === 0)
    throw new UsageError(
      `${controller} reconciles ${kinds.map(({ kind }) => kind).join(', ')}, not ${flags.kind}`,
    );
  const fitting = named.filter(({ namespaced }) => namespaced || !namespace);
  if (fitting.length === 0) throw new UsageError(`a ${named[0]?.kind} has no namespace; write only its name`);
  return fitting.map((kind) => ({
    cluster,
    kind: groupKind(kind),
    namespace: kind.namespaced ? (namespace ?? 'default') : '',
    name,
  }));
}
