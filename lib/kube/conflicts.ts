import { hasStatus } from './errors.ts';
import type { KubeObject, ObjectMeta } from './objects.ts';

const MAX_ATTEMPTS = 6;

/** Decides whether a failed write lost to another writer, and may read the object again for the next attempt. */
export type ConflictTest = (error: unknown) => boolean | Promise<boolean>;

/** Repeats a read, a decision and a conditional write until nobody has come between them. */
export async function retryingConflicts<T>(
  attempt: (isRetry: boolean) => Promise<T>,
  isConflict: ConflictTest = (error) => hasStatus(error, 409),
): Promise<T> {
  for (let count = 1; ; count++) {
    try {
      return await attempt(count > 1);
    } catch (error) {
      if (count === MAX_ATTEMPTS || !(await isConflict(error))) throw error;
    }
  }
}

/** The precondition of a write. It takes both: a resource version alone lets an apply bring a deleted object back. */
export function unchanged({ metadata }: KubeObject): Pick<ObjectMeta, 'uid' | 'resourceVersion'> {
  return { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
}
