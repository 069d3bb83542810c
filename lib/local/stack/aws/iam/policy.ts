type OneOrMany<T> = T | T[];
type ConditionValue = OneOrMany<string | boolean>;

export interface Statement {
  Effect: 'Allow' | 'Deny';
  Action?: OneOrMany<string>;
  NotAction?: OneOrMany<string>;
  Resource?: OneOrMany<string>;
  NotResource?: OneOrMany<string>;
  Condition?: Record<string, Record<string, ConditionValue>>;
}

/** One question to IAM. A call may raise several. */
export interface Access {
  action: string;
  /** Undefined when the call's resource is not known here, and then only the action is checked. */
  resource: string | undefined;
  /** By condition key, in lower case. */
  context?: Record<string, string[]>;
}

type Test<T> = (subject: T) => boolean;

/** Identity policies, compiled once. As in IAM, a matching Deny wins, and otherwise an Allow must match. */
export class Policy {
  readonly #rules: { denies: boolean; covers: Test<Access>; holds: Test<Access>; condition: string }[];

  constructor(statements: readonly Statement[]) {
    this.#rules = statements.map((statement) => {
      const denies = statement.Effect === 'Deny';
      const hasAction = listedOrNot(statement.Action, statement.NotAction, 'i');
      const hasResource = listedOrNot(statement.Resource, statement.NotResource, '');
      const conditions = Object.entries(statement.Condition ?? {}).flatMap(([operator, keys]) =>
        Object.entries(keys).map(([key, values]) => compileCondition(operator, key, values, denies)),
      );
      return {
        denies,
        covers: ({ action, resource }) =>
          hasAction(action) && (resource === undefined ? !denies : hasResource(resource)),
        holds: (access) => conditions.every((condition) => condition(access)),
        condition: JSON.stringify(statement.Condition),
      };
    });
  }

  /** Why the access is refused, or undefined if it is allowed. */
  refusalOf(access: Access): string | undefined {
    const covering = this.#rules.filter(({ covers }) => covers(access));
    if (covering.some(({ denies, holds }) => denies && holds(access))) return 'a statement denies it';
    const allowing = covering.filter(({ denies }) => !denies);
    if (allowing.some(({ holds }) => holds(access))) return undefined;
    return allowing[0]
      ? `the request (${JSON.stringify(access.context ?? {})}) fails the condition ${allowing[0].condition}`
      : 'no statement allows it';
  }
}

function listedOrNot(
  listed: OneOrMany<string> | undefined,
  excepted: OneOrMany<string> | undefined,
  flags: string,
): Test<string> {
  const matches = wildcards([listed ?? excepted ?? []].flat(), flags);
  return listed === undefined && excepted !== undefined ? (text) => !matches(text) : matches;
}

function wildcards(patterns: string[], flags = ''): Test<string> {
  const expressions = patterns.map((pattern) => {
    const source = pattern.replace(/[\\^$.+()[\]{}|]/g, '\\$&').replaceAll('?', '.');
    return new RegExp(`^${source.replaceAll('*', '.*')}$`, `s${flags}`);
  });
  return (text) => expressions.some((expression) => expression.test(text));
}

const OPERATOR = /^(ForAllValues:|ForAnyValue:)?(?:(?:String|Arn)(Not)?(Equals|Like)|Bool)(IfExists)?$/;

function compileCondition(
  operator: string,
  key: string,
  given: ConditionValue,
  denies: boolean,
): Test<Access> {
  const name = key.toLowerCase();
  const wanted = [given].flat().map(String);
  if (operator === 'Null') return ({ context }) => wanted.includes(`${!context?.[name]}`);

  const parts = OPERATOR.exec(operator);
  // What cannot be evaluated must not let a call through.
  if (!parts) return () => denies;
  const [, quantifier, negated, comparison, ifExists] = parts;
  const matches: Test<string> =
    comparison === 'Like' || operator.includes('Arn') ? wildcards(wanted) : (value) => wanted.includes(value);
  const passes: Test<string> = negated ? (value) => !matches(value) : matches;
  return ({ context }) => {
    const values = context?.[name];
    if (quantifier === 'ForAllValues:') return (values ?? []).every(passes);
    if (!values) return Boolean(ifExists) || (Boolean(negated) && !quantifier);
    return values.some(passes);
  };
}
