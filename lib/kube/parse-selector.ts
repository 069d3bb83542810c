import type { LabelSelector } from './selectors.ts';

/** Reads a label selector in kubectl's syntax. */
export function parseSelector(text: string): LabelSelector {
  const matchExpressions = clausesOf(text).map((clause) => {
    const [, key, operator, values = ''] =
      /^([^\s!=]+)\s*(!=|==?)\s*(\S*)$/.exec(clause) ?? /^(\S+)\s+(in|notin)\s*\((.*)\)$/.exec(clause) ?? [];
    if (!key)
      return { key: clause.replace(/^!/, ''), operator: clause[0] === '!' ? 'DoesNotExist' : 'Exists' };
    const isNegated = operator === '!=' || operator === 'notin';
    return {
      key,
      operator: isNegated ? 'NotIn' : 'In',
      values: values.split(',').map((each) => each.trim()),
    };
  });
  return { matchExpressions };
}

/** The parts of a label or field selector. A comma within parentheses separates values. */
export function clausesOf(text: string): string[] {
  return text
    .split(/,(?![^(]*\))/)
    .map((clause) => clause.trim())
    .filter(Boolean);
}
