import { isKeyName, isKeyNamespace } from '../../formats/message.ts';
import { UsageError } from './command.ts';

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
