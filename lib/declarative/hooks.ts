import type { Result } from '../controller/result.ts';
import type { Hook } from './options.ts';
import type { Run } from './run.ts';
import type { Owner } from './state/status.ts';

/** Runs hooks in order until one asks for a requeue, and returns that. */
export async function runHooks(
  { owner, context }: Run,
  hooks: readonly Hook<Owner>[] = [],
): Promise<Result | undefined> {
  for (const hook of hooks) {
    const result = await hook(owner, context);
    if (result?.next === 'requeue') return result;
  }
  return undefined;
}
