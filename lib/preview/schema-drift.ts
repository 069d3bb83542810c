import type { Controller } from '../controller/controller.ts';
import { declarationOf } from '../controller/declaration.ts';
import { CustomResourceDefinition } from '../kube/builtin-kinds.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { sameJson } from '../kube/json.ts';
import type { Unstructured } from '../kube/objects.ts';

/** The controller's CRDs whose schemas in the cluster are not the code's. A dry run goes by the cluster's. */
export async function driftedSchemas(controller: Controller, client: Client): Promise<string[]> {
  const drifted: string[] = [];
  for (const declared of declarationOf(controller).crds) {
    const installed = await client
      .find(CustomResourceDefinition, declared.metadata)
      .catch((error) => (hasStatus(error, 403) ? declared : Promise.reject(error)));
    if (!sameJson(schemasOf(declared), schemasOf(installed))) drifted.push(declared.metadata.name);
  }
  return drifted;
}

/** The server leaves out what is empty or false. */
function schemasOf(definition: unknown): unknown {
  const { versions = [] } = ((definition as Unstructured | undefined)?.spec ?? {}) as {
    versions?: Unstructured[];
  };
  const isBlank = (value: unknown): boolean =>
    value === false || ['[]', '{}'].includes(JSON.stringify(value));
  const schemas = Object.fromEntries(versions.map(({ name, schema }) => [name, schema]));
  return JSON.parse(JSON.stringify(schemas), (_key, value) => (isBlank(value) ? undefined : value));
}
