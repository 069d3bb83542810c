import { findCondition } from '../../controller/conditions.ts';
import { done, type Result, requeueAfter } from '../../controller/result.ts';
import { ConnectionError, messageOf } from '../../kube/errors.ts';
import { converge, prepare, resolveLayer } from '../apply/converge.ts';
import { deleteResources, RESOURCE_FINALIZER } from '../default-resource/default-resource.ts';
import { runHooks } from '../hooks.ts';
import { Failure, type Run, type RunWithoutTarget, step } from '../run.ts';
import { idOf } from '../state/inventory.ts';
import { summarize, type Verdict } from '../state/status.ts';
import { connectTarget, TargetGoneError } from '../target.ts';
import { removeAll } from './remove.ts';

/** A condition that exists only while a deletion finds nothing at its target's address. Its age is the clock. */
const UNREACHABLE = 'TargetUnreachable';

/** Deletes the default resource, then the inventory. It needs neither the registry nor the layer. */
export async function uninstall(start: RunWithoutTarget): Promise<Result> {
  const { owner, context, settings } = start;
  const { finalizers = [] } = owner.metadata;
  const hasResource = finalizers.includes(RESOURCE_FINALIZER);
  if (!hasResource && !finalizers.includes(settings.finalizer)) return done();
  if (!hasResource && !owner.status?.synced?.length && !settings.preDelete?.length && !settings.deletionCheck)
    return release(start);
  if (!['Deleting', 'Error', 'Warning'].includes(owner.status?.state ?? ''))
    await start.reporter.report({ state: 'Deleting', info: 'deleting the resources' });

  try {
    const target = await step('ClientInitialization', () => connectTarget(start));
    const result = await dismantle({ ...start, context: { ...context, target } });
    if (result.next === 'requeue') await markReachable(start);
    return result;
  } catch (error) {
    const causes = causesOf(error);
    if (causes.some((cause) => cause instanceof TargetGoneError)) return abandon(start, error, finalizers);
    if (!isNobodyThere(causes)) {
      await markReachable(start).catch(() => undefined);
      throw error;
    }
    // If it is the owner's own cluster that is away, this fails too, and no clock starts.
    const message = `its objects are abandoned if this lasts ${settings.abandonAfterSeconds} s`;
    await context.setStatus({}, { type: UNREACHABLE, status: true, reason: 'NoServer', message });
    const since = Date.parse(findCondition(owner, UNREACHABLE)?.lastTransitionTime ?? '');
    if (!(context.now() - since >= settings.abandonAfterSeconds * 1000)) throw error;
    return abandon(start, error, [settings.finalizer, RESOURCE_FINALIZER]);
  }
}

async function dismantle(run: Run): Promise<Result> {
  const { owner, context, settings, reporter } = run;
  const { busySeconds } = settings.intervals;
  const pause = await step('PreDelete', () => runHooks(run, settings.preDelete));
  if (pause) return pause;

  const blocker = await step('PreDelete', async (): Promise<Required<Verdict> | undefined> => {
    const waiting = await deleteResources(run);
    if (waiting || (await settings.deletionCheck?.(owner, context)) !== false) return waiting;
    return { state: 'Deleting', info: 'waiting for the deletion check to pass' };
  });
  if (blocker) {
    await keepApplied(run);
    await reporter.report(blocker);
    // Someone may have to act first, so the checks grow rarer.
    const waitedSeconds = (context.now() - Date.parse(owner.metadata.deletionTimestamp ?? '')) / 1000;
    return requeueAfter(Math.min(settings.intervals.settledSeconds, Math.max(1, waitedSeconds / 5)));
  }

  const { left, waiting, errors, isOutOfTime } = await step('PruneDiff', () =>
    removeAll(run, owner.status?.synced ?? []),
  );
  if (left.length === 0) return release(run);
  if (errors.length > 0) {
    const info = summarize(errors, '\n');
    await reporter.report({ state: 'Error', info, synced: left, event: 'PruneDiff' });
    throw new Failure('PruneDiff', info);
  }
  const info = isOutOfTime
    ? `deleting the resources: ${left.length} are left`
    : `waiting for resources to be deleted: ${summarize(waiting, '; ', 2_000)}`;
  await reporter.report({ state: 'Deleting', info, synced: left });
  return requeueAfter(isOutOfTime ? 0 : busySeconds);
}

/** The operator must run to finalize its resources. Failing to repair it must not block the deletion, though. */
async function keepApplied(run: Run): Promise<void> {
  try {
    const prepared = await prepare(run, await resolveLayer(run));
    const synced = run.owner.status?.synced ?? [];
    const listed = new Set(synced.map(idOf));
    // What has left the inventory is gone for good.
    const desired = prepared.rendered.desired.filter(({ id }) => listed.has(id));
    const wanted = new Set(desired.map(({ id }) => id));
    const others = synced.filter((entry) => !wanted.has(idOf(entry)));
    await converge(
      run,
      { ...prepared, rendered: { ...prepared.rendered, desired } },
      { others, definitions: [] },
    );
  } catch (error) {
    run.context.log.warn('cannot keep the layer applied while its deletion waits', {
      error: messageOf(error),
    });
  }
}

async function release({ owner, context, settings, reporter }: RunWithoutTarget): Promise<Result> {
  const ours = [settings.finalizer, RESOURCE_FINALIZER];
  const others = (owner.metadata.finalizers ?? []).filter((name) => !ours.includes(name));
  if (others.length > 0) {
    const info = `waiting as other finalizers are present: [${others.join(' ')}]`;
    await reporter.report({ state: 'Deleting', info, synced: [], event: 'FinalizerRemoval' });
  }
  await context.removeFinalizer(...ours);
  return done();
}

async function abandon(
  { context, reporter }: RunWithoutTarget,
  error: unknown,
  finalizers: string[],
): Promise<Result> {
  context.log.warn('the target is gone, so its objects are abandoned', { error: messageOf(error) });
  reporter.event('Warning', 'TargetGone', messageOf(error));
  await context.removeFinalizer(...finalizers);
  return done();
}

async function markReachable({ owner, context }: RunWithoutTarget): Promise<void> {
  if (findCondition(owner, UNREACHABLE))
    await context.setStatus({
      conditions: owner.status?.conditions?.filter(({ type }) => type !== UNREACHABLE),
    });
}

function causesOf(error: unknown): unknown[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}

/** A timeout or a refusal of our credentials says nothing of whether the cluster exists. */
function isNobodyThere(causes: unknown[]): boolean {
  return (
    causes.some((cause) => cause instanceof ConnectionError) &&
    causes.some((cause) => /^(ECONNREFUSED|ENOTFOUND)$/.test(`${(cause as NodeJS.ErrnoException).code}`))
  );
}
