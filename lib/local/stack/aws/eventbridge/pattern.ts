import { BlockList, isIPv6 } from 'node:net';
import { isRecord } from '../../../../kube/json.ts';

type Pattern = Record<string, unknown>;

const COMPARISONS: Record<string, (value: number, bound: number) => boolean> = {
  '<': (value, bound) => value < bound,
  '<=': (value, bound) => value <= bound,
  '=': (value, bound) => value === bound,
  '>=': (value, bound) => value >= bound,
  '>': (value, bound) => value > bound,
};

/** Whether EventBridge would match an event. Where the event has an array, any element may match. */
export function matchesPattern(pattern: Pattern, event: unknown): boolean {
  if (Array.isArray(event)) return event.some((element) => matchesPattern(pattern, element));
  return Object.entries(pattern).every(([field, wanted]) => {
    if (field === '$or') return (wanted as Pattern[]).some((choice) => matchesPattern(choice, event));
    const found = isRecord(event) ? event[field] : undefined;
    if (!Array.isArray(wanted)) return matchesPattern(wanted as Pattern, found);
    const leaves = [found].flat(Infinity).filter((value) => value !== undefined && !isRecord(value));
    return wanted.some((matcher) =>
      isRecord(matcher) && 'exists' in matcher
        ? matcher.exists === leaves.length > 0
        : leaves.some((leaf) => matchesLeaf(matcher, leaf)),
    );
  });
}

function matchesLeaf(matcher: unknown, value: unknown): boolean {
  if (!isRecord(matcher)) return matcher === value;
  const [operator = '', operand] = Object.entries(matcher)[0] ?? [];
  if (operator === 'anything-but') return ![operand].flat().some((each) => matchesLeaf(each, value));
  if (operator === 'numeric') {
    const terms = operand as [string, number, string?, number?];
    const holds = (sign = '', bound = 0): boolean => COMPARISONS[sign]?.(value as number, bound) ?? false;
    return typeof value === 'number' && holds(terms[0], terms[1]) && (!terms[2] || holds(terms[2], terms[3]));
  }
  return [operand].flat().some((each) => typeof value === 'string' && matchesText(operator, each, value));
}

function matchesText(operator: string, operand: unknown, text: string): boolean {
  if (isRecord(operand))
    return matchesText(operator, `${operand['equals-ignore-case']}`.toLowerCase(), text.toLowerCase());
  const wanted = `${operand}`;
  switch (operator) {
    case 'prefix':
      return text.startsWith(wanted);
    case 'suffix':
      return text.endsWith(wanted);
    case 'equals-ignore-case':
      return text.toLowerCase() === wanted.toLowerCase();
    case 'wildcard': {
      const source = wanted.replace(/\\?./gs, (part) =>
        part === '*'
          ? '.*'
          : `\\u${part
              .charCodeAt(part.length - 1)
              .toString(16)
              .padStart(4, '0')}`,
      );
      return new RegExp(`^${source}$`, 's').test(text);
    }
    case 'cidr': {
      const [network = '', bits] = wanted.split('/');
      const family = isIPv6(network) ? 'ipv6' : 'ipv4';
      const range = new BlockList();
      range.addSubnet(network, Number(bits), family);
      return range.check(text, family);
    }
    default:
      throw new Error(`an event pattern has no operator "${operator}"`);
  }
}
