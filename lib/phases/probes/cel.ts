import { createContext, Script } from 'node:vm';
import type { Environment } from '@marcbachmann/cel-js';
import { isRecord } from '../../kube/json.ts';
import { goNumber } from '../go-compat/go-values.ts';
import { kubernetesEnvironment } from './cel-library.ts';

const TIME_LIMIT_MS = 1000;

/** A rule ran past its time limit, which says nothing about the object. */
export class RuleTimeoutError extends Error {}

let engine: { environment: Environment; sandbox: { evaluate?: () => unknown }; call: Script } | undefined;

/** Compiles a boolean CEL rule about `self`. Both it and the function that it returns throw one-line errors. */
export function compileRule(rule: string): (self: unknown) => boolean {
  engine ??= {
    environment: kubernetesEnvironment().registerVariable('self', 'dyn'),
    sandbox: createContext({}),
    call: new Script('evaluate()'),
  };
  const { environment, sandbox, call } = engine;
  const { valid, type, error } = environment.check(rule);
  if (!valid) throw firstLineOf(error);
  if (type !== 'bool') throw new Error(`the rule must give a bool, not ${type}; compare it with true`);
  const program = environment.parse(rule);

  return (self) => {
    const variables = { self: toCel(self) };
    sandbox.evaluate = () => program(variables);
    try {
      // The library has no cost limit, and a script's timeout is the one way to stop synchronous code.
      return call.runInContext(sandbox, { timeout: TIME_LIMIT_MS }) === true;
    } catch (cause) {
      const timedOut = (cause as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      throw timedOut
        ? new RuleTimeoutError(`a CEL rule ran for over ${TIME_LIMIT_MS} ms`)
        : firstLineOf(cause);
    } finally {
      sandbox.evaluate = undefined;
    }
  };
}

/** The library appends a drawing of where in the rule it was. */
function firstLineOf(cause: unknown): Error {
  return new Error(String((cause as Error | undefined)?.message).split('\n', 1)[0]);
}

function toCel(value: unknown): unknown {
  const number = goNumber(value);
  if (number !== undefined) return number;
  if (Array.isArray(value)) return value.map(toCel);
  return isRecord(value) ? new Map(Object.entries(value).map(([key, inner]) => [key, toCel(inner)])) : value;
}
