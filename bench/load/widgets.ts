import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap } from '../../lib/kube/builtin-kinds.ts';
import { type ObjectName, ownedBy } from '../../lib/kube/objects.ts';
import { Widget } from '../widget-controller.ts';
import { client, watch } from './cluster.ts';

export const NAMESPACE = 'bench';
const WRITERS = 16;

const nameOf = (prefix: string, index: number): ObjectName => ({
  namespace: NAMESPACE,
  name: `${prefix}-${index}`,
});

async function writeAll(from: number, to: number, write: (index: number) => Promise<unknown>): Promise<void> {
  let next = from;
  const writer = async (): Promise<void> => {
    while (next < to) await write(next++);
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}

type Reported = (name: ObjectName, generation: number) => Promise<void>;

/** Lets `use` wait until a Widget's status reports a generation. */
async function withStatuses<T>(use: (reported: Reported) => Promise<T>): Promise<T> {
  const observed = new Map<string, number>();
  const waiting = new Map<string, () => void>();
  const watching = new AbortController();
  await watch(Widget, { signal: watching.signal }, ({ metadata, status }) => {
    observed.set(metadata.name, status?.observedGeneration ?? 0);
    waiting.get(metadata.name)?.();
  });
  return use(async ({ name }, generation) => {
    while ((observed.get(name) ?? 0) < generation) await new Promise<void>((wake) => waiting.set(name, wake));
  }).finally(() => watching.abort());
}

/** Each holds 4 KB and has an owner of its own, which does not exist. */
export function createConfigMaps(from: number, to: number): Promise<void> {
  return writeAll(from, to, (index) => {
    const name = nameOf('watched', index);
    const { apiVersion, kind } = Widget;
    const owner = ownedBy({ apiVersion, kind, metadata: { ...name, uid: randomUUID() } });
    return client().create(ConfigMap, {
      metadata: { ...name, labels: { app: 'bench' }, ownerReferences: [owner] },
      data: { text: randomBytes(2048).toString('hex') },
    });
  });
}

/** Milliseconds from the first creation to the last status. */
export function createWidgets(prefix: string, count: number): Promise<number> {
  return withStatuses(async (reported) => {
    const began = performance.now();
    await writeAll(0, count, (index) =>
      client().create(Widget, { metadata: nameOf(prefix, index), spec: { text: 'new' } }),
    );
    for (let index = 0; index < count; index++) await reported(nameOf(prefix, index), 1);
    return performance.now() - began;
  });
}

export interface Edits {
  prefix: string;
  /** How many Widgets take turns. */
  widgets: number;
  count: number;
  pauseMs: number;
  /** A new `text` changes the ConfigMap too; a new `revision` only the status. */
  field: 'text' | 'revision';
}

let revision = 0;

async function edit(name: ObjectName, field: Edits['field']): Promise<number> {
  revision++;
  const spec = field === 'text' ? { text: `edit ${revision}` } : { revision };
  return (await client().patch(Widget, name, { spec })).metadata.generation ?? Number.NaN;
}

/** Milliseconds from sending each edit to seeing its status. */
export function editInTurn({ prefix, widgets, count, pauseMs, field }: Edits): Promise<number[]> {
  return withStatuses(async (reported) => {
    const times: number[] = [];
    for (let index = 0; index < count; index++) {
      const name = nameOf(prefix, index % widgets);
      const began = performance.now();
      await reported(name, await edit(name, field));
      times.push(performance.now() - began);
      await sleep(pauseMs);
    }
    return times;
  });
}

export interface TimedEdit {
  /** When it was sent, in epoch milliseconds. */
  at: number;
  /** Until its status. */
  ms: number;
}

let editing: { stop: AbortController; edits: Promise<TimedEdit[]> } | undefined;

/**
 * Edits a Widget every `pauseMs` until `stopEditing`, and resolves when the edits begin. Each Widget has an editor of
 * its own, so that a slow answer does not thin out the samples of a slow spell.
 */
export function startEditing({ prefix, widgets, pauseMs, field }: Omit<Edits, 'count'>): Promise<void> {
  const begun = Promise.withResolvers<void>();
  const stop = new AbortController();
  const edits = withStatuses(async (reported) => {
    begun.resolve();
    const timed: TimedEdit[] = [];
    const [start, periodMs] = [performance.now(), widgets * pauseMs];
    const editor = async (index: number): Promise<void> => {
      const name = nameOf(prefix, index);
      for (;;) {
        await sleep(periodMs - ((performance.now() - start + index * pauseMs) % periodMs));
        if (stop.signal.aborted) return;
        const [at, began] = [Date.now(), performance.now()];
        await reported(name, await edit(name, field));
        timed.push({ at, ms: performance.now() - began });
      }
    };
    await Promise.all(Array.from({ length: widgets }, (_, index) => editor(index)));
    return timed;
  });
  editing = { stop, edits };
  return begun.promise;
}

export async function stopEditing(): Promise<TimedEdit[]> {
  editing?.stop.abort();
  return (await editing?.edits) ?? [];
}

/** Edits one Widget as fast as the server answers. The times are epoch milliseconds. */
export function editInBurst(
  prefix: string,
  count: number,
): Promise<{ lastEditAt: number; reportedAt: number }> {
  return withStatuses(async (reported) => {
    const name = nameOf(prefix, 0);
    let generation = 0;
    for (let index = 0; index < count; index++) generation = await edit(name, 'text');
    const lastEditAt = Date.now();
    await reported(name, generation);
    return { lastEditAt, reportedAt: Date.now() };
  });
}
