import type { Admission, AdmissionContext } from '../../controller/admission/admit.ts';
import { admissionsOf, definedKindsOf } from '../../controller/admission/declare.ts';
import type { Controller } from '../../controller/controller.ts';
import { crdOf } from '../../controller/kinds/crd.ts';
import { isDefined } from '../../controller/kinds/kind.ts';
import { convertObject } from '../../controller/versions/convert.ts';
import { isCrd, schemaOf } from '../../controller/versions/crds.ts';
import { describeMisfit, misfitsOf } from '../../controller/versions/misfits.ts';
import { cloneJson } from '../../kube/json.ts';
import { groupKind, groupOf, type Unstructured, versionOf } from '../../kube/objects.ts';
import { jsonPatch } from './json-patch.ts';

export interface AdmissionRequest extends Pick<AdmissionContext, 'operation'> {
  uid: string;
  kind: { group: string; version: string; kind: string };
  name?: string;
  namespace?: string;
  userInfo: AdmissionContext['user'];
  object: Unstructured | null;
  oldObject: Unstructured | null;
}

export interface AdmissionResponse {
  allowed: boolean;
  status?: { message: string };
  warnings?: string[];
  patchType?: 'JSONPatch';
  patch?: string;
}

export interface ConversionRequest {
  uid: string;
  desiredAPIVersion: string;
  objects: Unstructured[];
}

export type Surroundings = Pick<AdmissionContext, 'cluster' | 'client' | 'log' | 'signal'>;

/** Runs a controller's `mutate` or `validate` on one request. It throws what they throw. */
export async function reviewAdmission(
  controller: Controller,
  hook: 'mutate' | 'validate',
  request: AdmissionRequest,
  surroundings: Surroundings,
): Promise<AdmissionResponse> {
  const { group, version, kind } = request.kind;
  const admission = admissionsOf(controller).find(
    (each) => each.kind.kind === kind && groupOf(each.kind) === group,
  );
  // Between a deploy and the cluster's next manifests, it may ask for a hook that is gone.
  if (!admission?.[hook]) return { allowed: true };

  const isOwn = isDefined(admission.kind);
  if (!isOwn && version !== versionOf(admission.kind))
    throw new Error(`the cluster sent ${kind} in ${version}; apply its manifests again`);
  const inVersion = (object: Unstructured, apiVersion = admission.kind.apiVersion): Unstructured =>
    isDefined(admission.kind) ? convertObject(admission.kind.definition, object, apiVersion) : object;

  const sent = (request.object ?? request.oldObject) as Unstructured;
  const object = inVersion(cloneJson(sent));
  const warnings: string[] = [];
  const context: AdmissionContext = {
    ...surroundings,
    operation: request.operation,
    old: request.oldObject ? inVersion(request.oldObject) : undefined,
    user: request.userInfo,
    warn: (message) => void warnings.push(message),
  };

  if (hook === 'validate') {
    const refusals = [await admission.validate?.(object, context)].flat().filter(Boolean);
    return refusals.length > 0 ? refusal(refusals as string[], warnings) : { allowed: true, warnings };
  }
  let mutated: Unstructured;
  try {
    mutated = ((await admission.mutate?.(object, context)) ?? object) as Unstructured;
  } catch (error) {
    // The schema is checked after mutation, so the fault may be the request's.
    const misfits = schemaProblems(admission, sent);
    if (misfits.length === 0) throw error;
    return refusal(misfits, warnings);
  }
  if (!mutated.metadata) throw new Error('mutate must return the whole object, or nothing');
  const patch = jsonPatch(sent, inVersion(mutated, sent.apiVersion));
  if (patch.length === 0) return { allowed: true, warnings };
  const encoded = Buffer.from(JSON.stringify(patch)).toString('base64');
  return { allowed: true, warnings, patchType: 'JSONPatch', patch: encoded };
}

export function convertObjects(controller: Controller, request: ConversionRequest): Unstructured[] {
  const kinds = new Map(definedKindsOf(controller).map((kind) => [groupKind(kind), kind]));
  return request.objects.map((object) => {
    const kind = kinds.get(groupKind(object));
    if (!kind) throw new Error(`controller "${controller.name}" does not define ${groupKind(object)}`);
    return convertObject(kind.definition, object, request.desiredAPIVersion);
  });
}

function refusal(reasons: string[], warnings: string[]): AdmissionResponse {
  return { allowed: false, status: { message: reasons.join('; ') }, warnings };
}

function schemaProblems({ kind }: Admission, object: Unstructured): string[] {
  const crd = isDefined(kind) && crdOf(kind);
  const schema = crd && isCrd(crd) && schemaOf(crd, versionOf(object));
  return schema ? misfitsOf(schema, object).map(describeMisfit) : [];
}
