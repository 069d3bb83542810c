import { findCondition } from '../../controller/conditions.ts';
import { registerKinds } from '../../controller/watch-list.ts';
import { Namespace } from '../../kube/builtin-kinds.ts';
import { messageOf } from '../../kube/errors.ts';
import { sameJson } from '../../kube/json.ts';
import { markOf } from '../ownership/marks.ts';
import { sharingOf } from '../ownership/sharing.ts';
import { survey } from '../plan/survey.ts';
import { Failure, type Run, type RunWithoutTarget, step, together } from '../run.ts';
import { type Desired, type Rendered, render } from '../source/render.ts';
import type { Layer } from '../source/source.ts';
import { describeEntry } from '../state/inventory.ts';
import { type Entry, RESOURCES, summarize } from '../state/status.ts';
import { ExpiringJobs } from './jobs.ts';
import { Ledger } from './ledger.ts';
import { ObjectSync, type Outcome } from './object-sync.ts';
import { syncAll } from './sync.ts';

export interface Prepared {
  rendered: Rendered;
  ledger: Ledger;
}

export interface Convergence {
  /** One line for each object in a state. */
  lines(state: Outcome['state']): string[];
  /** The soonest that any object needs another look. */
  recheckSeconds: number;
}

export function resolveLayer({ owner, context, settings, background }: RunWithoutTarget): Promise<Layer> {
  return step('Spec', () => settings.source(owner, { ...context, cache: background.behind(context.cache) }));
}

export async function prepare(run: Run, layer: Layer): Promise<Prepared> {
  const { owner, context, settings } = run;
  const rendering = { owner, settings, target: context.target, mark: markOf(context.cluster, owner) };
  const [rendered, ledger] = await together([render(layer.objects, rendering), Ledger.load(run)]);
  return { rendered, ledger };
}

/**
 * Lists the desired objects and `others` in the inventory, and only then applies what needs it.
 * It throws if any object was rejected, after trying all.
 */
export async function converge(
  run: Run,
  { rendered: { desired, unmapped }, ledger }: Prepared,
  { others, definitions }: { others: readonly Entry[]; definitions: readonly string[] },
): Promise<Convergence> {
  const { context, settings, memo } = run;
  const { target } = context;
  const jobs = new ExpiringJobs(run, ledger, desired);
  // An unschedulable Pod comes to count as failed with no change to it.
  const needsStatus = (each: Desired): boolean =>
    jobs.awaitsEnd(each) ||
    (each.entry.kind === 'Pod' && ledger.receipts.get(each.id)?.readiness.state === 'progressing');
  const [sightings] = await together([
    step('ServerSideApply', () => survey(desired, { target, receipts: ledger.receipts, needsStatus })),
    step('PatchStatus', () => recordInventory(run, [...desired.map(({ entry }) => entry), ...others])),
    step('UpdateObject', () => memo.save()),
    step('ServerSideApply', () => ensureNamespace(run)),
  ]);

  const objects = new ObjectSync(
    run,
    { target, sharing: sharingOf(run), fieldManager: settings.fieldManager },
    ledger,
    jobs,
  );
  const syncing = step('ServerSideApply', () => syncAll(run, desired, { objects, sightings, definitions }));
  // Even after a failure, what was applied is remembered and watched.
  await Promise.allSettled([syncing]);
  run.background.add(ledger.save(new Set(desired.map(({ id }) => id))));
  const [outcomes] = await together([
    syncing,
    step('UpdateObject', () => memo.save()),
    watchKinds(run, desired),
  ]);

  const all = [...outcomes].map(([{ entry }, outcome]) => ({ entry, ...outcome }));
  const inState = (state: Outcome['state']): typeof all => all.filter((each) => each.state === state);
  const rejected = [...unmapped, ...inState('rejected')].map(
    ({ entry, cause }) => `patch for ${describeEntry(entry)} failed: ${cause}`,
  );
  // While objects are still to be tried, an error would put a backoff between the parts of the work.
  const isGettingOn = inState('deferred').length > 0 && ledger.hasGrown;
  if (rejected.length > 0 && !isGettingOn)
    throw new Failure('ServerSideApply', `${summarize(rejected, '\n')}\nServerSideApply failed`);
  return {
    lines: (state) => inState(state).map(({ entry, cause }) => `${describeEntry(entry)}: ${cause}`),
    recheckSeconds: all.reduce(
      (soonest, each) => Math.min(soonest, each.recheckSeconds ?? soonest),
      Infinity,
    ),
  };
}

async function recordInventory({ owner, reporter }: Run, synced: Entry[]): Promise<void> {
  const parsed = findCondition(owner, RESOURCES.type);
  const isCurrent = parsed?.status === 'True' && parsed.observedGeneration === owner.metadata.generation;
  const { deletionTimestamp } = owner.metadata;
  if (sameJson(synced, owner.status?.synced ?? []) && (isCurrent || deletionTimestamp)) return;
  const state = deletionTimestamp ? 'Deleting' : 'Processing';
  await reporter.report({
    state,
    info: 'applying the resources',
    synced,
    conditions: [{ ...RESOURCES, status: true }],
  });
  if (parsed?.status !== 'True') reporter.event('Normal', RESOURCES.reason, RESOURCES.message);
}

async function ensureNamespace({
  context: { target },
  settings: { namespace: name, fieldManager },
}: Run): Promise<void> {
  if (name !== 'default' && !(await target.find(Namespace, { name })))
    await target.apply(Namespace, { metadata: { name } }, { fieldManager });
}

async function watchKinds({ controller, context }: Run, desired: readonly Desired[]): Promise<void> {
  const kinds = [...new Set(desired.map(({ kind }) => kind))];
  if (context.target === context.client) return step('Watch', () => context.watchKinds(kinds));
  await registerKinds(context.target, controller, kinds).catch((error) =>
    context.log.debug('the target has no forwarder, so it is checked on the timer', {
      error: messageOf(error),
    }),
  );
}
