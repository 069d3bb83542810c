import type * as k8s from '@kubernetes/client-node';
import { z } from 'zod';
import type { Wire } from '../../kube/builtin-kinds.ts';

export const BUILTIN_MARK = 'x-outboard-builtin';

/** `PodSpec`, `JobTemplateSpec` and the other types of Kubernetes' v1 APIs. */
export type BuiltinTypeName = keyof typeof k8s extends infer Name
  ? Name extends `V1${infer Short}`
    ? Short
    : never
  : never;

export type BuiltinType<Name extends BuiltinTypeName> = Wire<InstanceType<(typeof k8s)[`V1${Name}`]>>;

/** The schema of a built-in type, to embed in a kind. The CRD gets its fields and their types, but not its other rules. */
export function builtinSchema<Name extends BuiltinTypeName>(
  name: Name,
): z.ZodType<BuiltinType<Name>, BuiltinType<Name>> {
  // Only a mark: the fields are looked up when the CRD is made, so that no function carries the models.
  return z.looseObject({}).meta({ [BUILTIN_MARK]: name }) as never;
}
