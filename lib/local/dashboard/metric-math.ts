import type { MetricId, MetricStore, Points, Window } from './metric-store.ts';

/** A line of a widget, or an input of an alarm: a metric's statistic, or math over the others' ids. */
export type Query = { id?: string } & ({ metric: MetricId; statistic: string } | { expression: string });

type Operation = (a: number, b: number) => number;

/** Loosest first. */
const OPERATORS: Record<string, Operation>[] = [
  { '+': (a, b) => a + b, '-': (a, b) => a - b },
  { '*': (a, b) => a * b, '/': (a, b) => a / b },
];

export function pointsOf(query: Query, others: readonly Query[], store: MetricStore, window: Window): Points {
  if ('metric' in query) return store.query(query.metric, query.statistic, window);
  return evaluate(query.expression, window.count, (id) => {
    const named = others.find((other) => other.id === id);
    return named && pointsOf(named, others, store, window);
  });
}

/** The part of CloudWatch's metric math that the construct uses: ids, numbers, arithmetic, `FILL` and `IF`. */
export function evaluate(
  expression: string,
  length: number,
  lookUp: (id: string) => Points | undefined,
): Points {
  const tokens = expression.match(/[\w.]+|\S/g) ?? [];
  const fail = (): never => {
    throw new Error(`the local page cannot compute ${expression}`);
  };
  const before = <T>(closing: string | undefined, value: T): T =>
    tokens.shift() === closing ? value : fail();

  const operand = (): Points => {
    const token = tokens.shift() ?? fail();
    if (token === '(') return before(')', chain(0));
    if (/^\d/.test(token)) return Array(length).fill(Number(token));
    if (token !== 'FILL' && token !== 'IF') return lookUp(token) ?? fail();
    before('(', undefined);
    const first = before(',', chain(0));
    if (token === 'FILL' && tokens[0] === 'REPEAT') return before(')', before('REPEAT', repeated(first)));
    const second = before(')', chain(0));
    if (token === 'IF') return first.map((condition, index) => (condition ? second[index] : undefined));
    return first.map((value, index) => value ?? second[index]);
  };
  const chain = (level: number): Points => {
    const operators = OPERATORS[level];
    if (!operators) return operand();
    let points = chain(level + 1);
    for (let operate = operators[tokens[0] ?? '']; operate; operate = operators[tokens[0] ?? '']) {
      tokens.shift();
      points = combine(points, chain(level + 1), operate);
    }
    return points;
  };
  return before(undefined, chain(0));
}

function repeated(points: Points): Points {
  return points.map((_value, index) => points.slice(0, index + 1).findLast((value) => value !== undefined));
}

function combine(left: Points, right: Points, operate: Operation): Points {
  return left.map((value, index) => {
    const result = operate(value ?? 0, right[index] ?? 0);
    const isKnown = value !== undefined || right[index] !== undefined;
    return isKnown && Number.isFinite(result) ? result : undefined;
  });
}
