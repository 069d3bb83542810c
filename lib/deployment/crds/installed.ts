import type { Crd } from '../../controller/versions/crds.ts';
import { CustomResourceDefinition } from '../../kube/builtin-kinds.ts';
import type { Client } from '../../kube/client.ts';
import type { Kind, Unstructured } from '../../kube/objects.ts';

export async function findCrd(client: Client, name: string): Promise<Crd | undefined> {
  return (await client.find(CustomResourceDefinition, { name })) as Crd | undefined;
}

export function kindAt({ spec: { group, names, scope } }: Crd, version: string): Kind<Unstructured> {
  const { kind, plural } = names;
  return { apiVersion: `${group}/${version}`, kind, plural, namespaced: scope === 'Namespaced' };
}
