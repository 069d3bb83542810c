import * as fc from 'fast-check';
import { crdOf } from '../controller/kinds/crd.ts';
import type { DefinedKind, KindDefinition } from '../controller/kinds/kind.ts';
import { convertObject } from '../controller/versions/convert.ts';
import { type Crd, schemaOf } from '../controller/versions/crds.ts';
import { type CrdSchema, describeMisfit, misfitsOf } from '../controller/versions/misfits.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus, messageOf } from '../kube/errors.ts';
import { cloneJson } from '../kube/json.ts';
import { groupOf, type Kind, type KubeObject, type Unstructured, versionOf } from '../kube/objects.ts';
import { jsonPatch } from '../runtime/admission/json-patch.ts';
import { valuesOf } from './generated-objects.ts';

export interface RoundTripOptions {
  /** How many objects to try in each direction. @default 100 */
  objects?: number;
  /** Another seed gives other objects. @default 1 */
  seed?: number;
}

export interface RoundTripReport {
  /** For each direction that fails, what went wrong and the smallest object found. */
  problems: string[];
}

interface Trip {
  definition: KindDefinition;
  crd: Crd;
  from: Kind<Unstructured>;
  via: string;
}

/** Converts generated objects from each version to the stored one and back, and the other way round. */
export async function checkRoundTrips(
  client: Client,
  kind: DefinedKind<KubeObject, unknown>,
  options: RoundTripOptions = {},
): Promise<RoundTripReport> {
  const { definition } = kind;
  const others = Object.keys(definition.versions ?? {}).map((name) => `${groupOf(kind)}/${name}`);
  if (others.length === 0)
    throw new Error(`${kind.kind} has one version, so there is no round trip to check`);
  const crd = crdOf(kind) as KubeObject as Crd;
  const problems: string[] = [];
  for (const other of others) {
    for (const [apiVersion = '', via = ''] of [
      [other, definition.apiVersion],
      [definition.apiVersion, other],
    ]) {
      const from = { ...kind, apiVersion } as Kind as Kind<Unstructured>;
      const problem = await firstProblem(client, { definition, crd, from, via }, options);
      if (problem)
        problems.push(`${versionOf(from)} to ${versionOf({ apiVersion: via })} and back: ${problem}`);
    }
  }
  return { problems };
}

async function firstProblem(
  client: Client,
  trip: Trip,
  { objects = 100, seed = 1 }: RoundTripOptions,
): Promise<string | undefined> {
  const { from, crd } = trip;
  const {
    properties: { apiVersion: _version, kind: _kind, metadata: _metadata, ...properties } = {},
    required,
  } = schemaOf(crd, versionOf(from)) as CrdSchema;
  const metadata = { name: 'round-trip', ...(from.namespaced && { namespace: 'default' }) };
  const objectOf = (body: unknown): Unstructured =>
    cloneJson({ apiVersion: from.apiVersion, kind: from.kind, metadata, ...(body as object) });

  let lastRefusal: string | undefined;
  /** Shrinking goes on from each failure, so the last is the smallest. */
  let smallest: string | undefined;
  const holds = async (body: unknown): Promise<boolean> => {
    const object = objectOf(body);
    const loss = lossOn(trip, object);
    if (!loss) return true;
    // An object that a CEL rule or `validate` refuses is never stored, so its loss does not count.
    lastRefusal = await client.create(from, object, { dryRun: true }).then(
      () => undefined,
      (error) => (hasStatus(error, 400, 422) ? error.message : undefined),
    );
    fc.pre(lastRefusal === undefined);
    smallest = `${loss}, for ${JSON.stringify(body)}`;
    return false;
  };
  const property = fc.property(valuesOf({ type: 'object', properties, required }), holds);
  return fc.assert(property, { numRuns: objects, seed, maxSkipsPerRun: 2 }).then(
    () => undefined,
    (error) => {
      if (smallest) return smallest;
      if (lastRefusal === undefined) throw error;
      return `too few generated objects are valid (${lastRefusal}); narrow the schema with a pattern or an enum`;
    },
  );
}

function lossOn({ definition, crd, via }: Trip, object: Unstructured): string | undefined {
  try {
    const converted = convertObject(definition, object, via);
    const version = versionOf(converted);
    const [misfit] = misfitsOf(schemaOf(crd, version) as CrdSchema, converted);
    if (misfit) return `in ${version}, ${describeMisfit(misfit)}`;
    const back = convertObject(definition, converted, object.apiVersion);
    // A conversion may leave annotations behind.
    const [change] = jsonPatch(object, { ...back, metadata: object.metadata });
    return (
      change &&
      `${change.path.slice(1).replaceAll('/', '.')} ${change.op === 'remove' ? 'is lost' : 'changes'}`
    );
  } catch (error) {
    return `the conversion throws "${messageOf(error)}"`;
  }
}
