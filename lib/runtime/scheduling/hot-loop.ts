import { createHash } from 'node:crypto';
import type { KeyItem } from '../../formats/key-item.ts';
import type { Write } from '../../kube/client.ts';
import { groupKind, type KubeObject } from '../../kube/objects.ts';

/** A key that has woken itself this many times in a row is slowed. */
export const RESTLESS_LIMIT = 20;
const QUICK_MS = 5_000;
const MAX_COOL_DOWN_MS = 30_000;

/** Digests of the object as a run found it and left it, and of the versions that its writes produced. */
export interface Trace {
  found: string;
  left: string;
  wrote: string;
}

export const NO_TRACE: Trace = { found: '', left: '', wrote: '' };

export function traceOf(object: KubeObject | undefined, writes: readonly Write[]): Trace {
  if (!object) return NO_TRACE;
  const effects = writes.filter(({ kind }) => groupKind(kind) !== 'Event');
  const own = effects.findLast(
    ({ address, result }) => !address.subresource && result.metadata?.uid === object.metadata.uid,
  );
  // A generation hides other controllers' status updates, so an apply that changed nothing looks the same twice.
  const versions = effects.map(({ address, result: { metadata } }) => {
    const version = address.subresource ? undefined : metadata?.generation;
    return `${metadata?.uid}@${version ?? metadata?.resourceVersion}`;
  });
  return {
    found: digestOfInput(object),
    left: digestOfInput(own?.result ?? object),
    wrote: versions.length > 0 ? digest(versions.sort()) : '',
  };
}

/** A run is restless if it soon followed the last, nobody else edited the object, and it woke the key again. */
export function countRestless(
  previous: KeyItem,
  trace: Trace,
  began: number,
  requeuesAtOnce: boolean,
): number {
  const wasTimer = previous.nextRunAt > previous.endedAt && previous.nextRunAt <= began;
  const wasQuick = began - previous.endedAt < QUICK_MS + coolDownMs(previous.restless);
  const wakesAgain = requeuesAtOnce || (trace.wrote !== '' && trace.wrote !== previous.wrote);
  const isRestless =
    trace.found !== '' && trace.found === previous.left && wasQuick && !wasTimer && wakesAgain;
  return isRestless ? previous.restless + 1 : 0;
}

/** How long the key stays leased after its run. Its messages wait as in any contention, so none is lost. */
export function coolDownMs(restless: number): number {
  return Math.min(MAX_COOL_DOWN_MS, Math.max(0, restless - RESTLESS_LIMIT + 1) * 2000);
}

function digestOfInput({ metadata }: Partial<KubeObject>): string {
  return digest([
    metadata?.uid,
    metadata?.generation ?? metadata?.resourceVersion,
    metadata?.labels,
    metadata?.annotations,
  ]);
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 11);
}
