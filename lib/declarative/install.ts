import { type Result, requeueAfter } from '../controller/result.ts';
import type { KubeObject } from '../kube/objects.ts';
import { type Convergence, converge, prepare, resolveLayer } from './apply/converge.ts';
import { ensureResource } from './default-resource/default-resource.ts';
import { stateOf } from './default-resource/resource-state.ts';
import { runHooks } from './hooks.ts';
import { type Removal, removeAll } from './prune/remove.ts';
import { Failure, type Run, type RunWithoutTarget, step, together } from './run.ts';
import type { Layer } from './source/source.ts';
import { leftOver, usesOf } from './state/inventory.ts';
import { INSTALLATION, summarize, type Verdict } from './state/status.ts';
import { connectTarget } from './target.ts';

const GUARD = 'resource syncTarget diff detected but in same oci layer, prevent sync resource to be deleted';
const MAX_CAUSES_BYTES = 2_000;

/** Prunes, applies, creates the default resource and reports, all in one run where time allows. */
export async function install(start: RunWithoutTarget): Promise<Result> {
  const [layer, target] = await together([
    resolveLayer(start),
    step('ClientInitialization', () => connectTarget(start)),
    step('PatchObject', () => start.context.addFinalizer(start.settings.finalizer)),
  ]);
  const run: Run = { ...start, context: { ...start.context, target } };
  const { owner, settings, memo, reporter } = run;
  const prepared = await prepare(run, layer);
  const { rendered } = prepared;

  const resource = settings.defaultResource?.(owner);
  const uses = await usesOf(rendered, resource, target === start.context.client ? owner : undefined);
  const synced = owner.status?.synced ?? [];
  const { stale, kept } = leftOver(synced, rendered, uses);

  // Once set, this lasts until a ref settles, so a rollback to the last settled one may prune too.
  if (memo.syncedRef !== layer.ref && synced.length > 0) memo.notes.upgrading = true;
  memo.syncedRef ??= layer.ref;
  if (stale.length > 0 && !memo.notes.upgrading) return guard(run, layer);
  // It must be stored before the inventory holds anything of the new ref.
  if (memo.notes.upgrading) await step('UpdateObject', () => memo.save());

  const removal = await step('PruneDiff', () => removeAll(run, stale));
  if (removal.isOutOfTime) {
    const gone = new Set(stale).difference(new Set(removal.left));
    await reporter.report({
      state: 'Processing',
      info: 'pruning',
      synced: synced.filter((entry) => !gone.has(entry)),
    });
    return requeueAfter(0);
  }
  const convergence = await converge(run, prepared, {
    others: [...kept, ...removal.left],
    definitions: uses.definitions,
  });
  const deferred = convergence.lines('deferred').length;
  if (deferred > 0) {
    await reporter.report({
      state: 'Processing',
      info: `applying the resources: ${deferred} of ${rendered.desired.length} are left`,
    });
    return requeueAfter(0);
  }
  if (removal.errors.length > 0) throw new Failure('PruneDiff', summarize(removal.errors, '\n'));

  const live =
    resource &&
    (await step('PostRun', async () => ensureResource(run, resource, await rendered.kindOf(resource))));
  const pause = await step('PostRun', () => runHooks(run, settings.postRun));
  if (pause) {
    await conclude(run, { state: 'Processing', info: 'a post-run hook has not finished' });
    return pause;
  }

  const verdict = await step('ResourceReadyCheck', () => judge(run, convergence, removal, live));
  // First, so that whoever sees the state finds the ref that it is about.
  if (verdict.state !== 'Processing' && removal.left.length === 0) {
    memo.syncedRef = layer.ref;
    // What was kept may be pruned as soon as nothing needs it.
    if (kept.length === 0) memo.notes.upgrading = undefined;
    await step('UpdateObject', () => memo.save());
  }
  await conclude(run, verdict);
  const { busySeconds, settledSeconds, watchedSeconds } = settings.intervals;
  const isWatched =
    target === start.context.client && !resource && !settings.readyCheck && !settings.postRun?.length;
  const [whileBusy, onceSettled] = isWatched
    ? [settledSeconds, watchedSeconds]
    : [busySeconds, settledSeconds];
  return requeueAfter(
    Math.min(verdict.state === 'Processing' ? whileBusy : onceSettled, convergence.recheckSeconds),
  );
}

/** The same ref cannot hold other objects, so either our copy of it or the inventory is wrong. */
async function guard({ reporter, settings }: Run, layer: Layer): Promise<Result> {
  const verdict = { state: 'Warning', info: GUARD } as const;
  if (reporter.isNews(verdict)) await layer.evict?.();
  await reporter.report({ ...verdict, event: 'PruneDiff' });
  return requeueAfter(settings.intervals.settledSeconds);
}

async function judge(
  run: Run,
  { lines }: Convergence,
  removal: Removal,
  resource: KubeObject | undefined,
): Promise<Verdict> {
  const { owner, context, settings } = run;
  const causes: [Verdict['state'], string, string[]][] = [
    ['Error', 'resources have failed: ', lines('failed')],
    ['Warning', 'backing off from a conflict: ', lines('contested')],
    [
      'Processing',
      '',
      [...lines('progressing'), ...removal.waiting.map((object) => `${object}: it is being pruned`)],
    ],
  ];
  const [state, prefix, found] = causes.find(([, , each]) => each.length > 0) ?? [];
  let verdict: Verdict = { state: 'Ready' };
  if (state && found) verdict = { state, info: prefix + summarize(found, '; ', MAX_CAUSES_BYTES) };
  else if (resource) verdict = stateOf(resource, owner, context.now());
  return (await settings.readyCheck?.(owner, context, verdict)) ?? verdict;
}

async function conclude({ owner, context, reporter }: Run, { state, info }: Verdict): Promise<void> {
  if (state === 'Processing')
    return reporter.report({ state, info: `waiting for resources to become ready: ${info}` });
  const verdict = { state, info: info || INSTALLATION.message };
  if (state === 'Ready' && reporter.isNews(verdict)) {
    // Its deletion may have begun during this run, and then another is on its way.
    const latest = await context.client.find(context.kind, owner.metadata);
    if (!latest || latest.metadata.deletionTimestamp) return;
  }
  const event = state === 'Ready' ? INSTALLATION.reason : 'ResourceReadyCheck';
  await reporter.report({ ...verdict, event, conditions: [{ ...INSTALLATION, status: true }] });
}
