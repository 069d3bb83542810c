import { sameJson } from '../../kube/json.ts';
import type { StackOutput } from '../options.ts';

export type StackOutputs = Record<string, StackOutput>;

export const UNKNOWN_OUTPUT: StackOutput = { state: 'unknown' };

export function knownOutput(value: unknown): StackOutput {
  return { state: 'known', value };
}

/** The value is in a closure, where no serializer or logger finds it. */
export function secretOutput(value: unknown): StackOutput {
  return { state: 'secret', reveal: () => value };
}

/**
 * A plan calls a property unknown if its resource never set it. When no resource changes, the stored
 * value is the one that an update would give.
 */
export function withUnknownsFrom(stored: StackOutputs, planned: StackOutputs): StackOutputs {
  return Object.fromEntries(
    Object.entries(planned).flatMap(([name, output]) => {
      const settled = output.state === 'unknown' ? stored[name] : output;
      return settled ? [[name, settled]] : [];
    }),
  );
}

export function sameOutputs(a: StackOutputs, b: StackOutputs): boolean {
  return Object.keys({ ...a, ...b }).every((name) => sameJson(comparable(a[name]), comparable(b[name])));
}

function comparable(output: StackOutput | undefined): unknown {
  return output && [output.state, output.state === 'secret' ? output.reveal() : output.value];
}
