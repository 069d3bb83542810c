import pLimit from 'p-limit';
import type { ConditionUpdate } from '../../controller/conditions.ts';
import { groupOf, type Unstructured } from '../../kube/objects.ts';
import { CACHE_LABELS } from '../api/names.ts';
import { pathOf, referenceTo } from '../api/references.ts';
import type { ObjectReference, Phase, PhaseObject } from '../api/schemas.ts';
import { observe } from '../ownership/observers.ts';
import type { PhaseOwner } from '../ownership/owner.ts';
import type { Prober } from '../probes/probes.ts';
import { blaming, ExternalObjectNotFoundError, PreflightError, violation } from '../status/errors.ts';
import { MAPPED_TYPE, mapConditions } from '../status/mapping.ts';
import { duplicatesIn, type Located, locate } from './locate.ts';
import { type Plan, planObject, writeObject } from './managed.ts';
import { SettledVersions } from './settled.ts';

export interface PhaseResult {
  /** One entry for each object that fails its probes. Empty if the phase has passed. */
  failures: string[];
  /** The phase's objects that the owner controls, in order. */
  controllerOf: ObjectReference[];
  /** What the phase's condition mappings give. */
  conditions: ConditionUpdate[];
}

const CONCURRENT_CHECKS = 8;

/**
 * Checks every object of a phase, then applies those that differ, in order, and probes them all.
 * Throws `PreflightError`, `AdoptionRefusedError` or `ExternalObjectNotFoundError`: see `setbackOf`.
 */
export async function reconcilePhase(owner: PhaseOwner, phase: Phase, probe: Prober): Promise<PhaseResult> {
  const settled = await SettledVersions.load(owner, phase);
  const { plans, externals } = await preflight(owner, phase, settled);
  // After the checks, so that a kind which cannot be stored never reaches the forwarder.
  await owner.watch(plans.filter(({ live, needsWrite }) => live || needsWrite).map(({ kind }) => kind));

  const result: PhaseResult = { failures: [], controllerOf: [], conditions: [] };
  const record = ({ object, conditionMappings }: Located, live: Unstructured | undefined): void => {
    const failures = live ? probe(live) : ['not found'];
    if (failures.length > 0)
      result.failures.push(`${groupOf(object)} ${object.kind} ${pathOf(object)}: ${failures.join(', ')}`);
    if (live) result.conditions.push(...mapConditions(live, conditionMappings));
  };

  for (const plan of plans) {
    const live = plan.needsWrite ? await writeObject(owner, plan) : plan.live;
    record(plan, live);
    if (!live || !owner.controls(live)) continue;
    result.controllerOf.push(referenceTo(live));
    if (!owner.paused) settled.add(live, plan.desired);
  }
  await settled.save();

  for (const external of externals) record(external, await observeExternal(owner, external));
  return result;
}

async function preflight(
  owner: PhaseOwner,
  phase: Phase,
  settled: SettledVersions,
): Promise<{ plans: Plan[]; externals: Located[] }> {
  const limit = pLimit(CONCURRENT_CHECKS);
  const check = async (entry: PhaseObject): Promise<Located> => {
    const located = await locate(owner, phase.name, entry);
    const invalid = entry.conditionMappings?.find(
      ({ destinationType }) => !MAPPED_TYPE.test(destinationType),
    );
    if (!invalid) return located;
    const text = `destinationType ${JSON.stringify(invalid.destinationType)} must look like example.com/Ready.`;
    throw violation(phase.name, located.object, text);
  };
  const planning = (phase.objects ?? []).map((entry) =>
    limit(async () => planObject(owner, await check(entry), settled)),
  );
  const locating = (phase.externalObjects ?? []).map((entry) => limit(() => check(entry)));

  const outcomes = await Promise.allSettled([...planning, ...locating]);
  const violations = outcomes.flatMap((outcome) =>
    outcome.status === 'rejected' && outcome.reason instanceof PreflightError
      ? outcome.reason.violations
      : [],
  );
  if (violations.length > 0) throw new PreflightError(violations);

  // Any other failure, a refused adoption included, surfaces here: still before the first write.
  const [plans, externals] = await Promise.all([Promise.all(planning), Promise.all(locating)]);
  const duplicates = duplicatesIn([{ name: phase.name, objects: plans }], undefined);
  if (duplicates.length > 0) throw new PreflightError(duplicates);
  return { plans, externals };
}

async function observeExternal(owner: PhaseOwner, { phase, kind, object }: Located): Promise<Unstructured> {
  const live = await blaming(phase, object, () => observe(owner, kind, object.metadata, CACHE_LABELS));
  if (!live) throw new ExternalObjectNotFoundError(object);
  await owner.watch([kind]);
  return live;
}
