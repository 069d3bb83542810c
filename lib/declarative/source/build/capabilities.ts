import type { Client } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { groupVersionPath } from '../../../kube/paths.ts';
import type { Capabilities } from './helm.ts';

interface Groups {
  groups?: { versions: { groupVersion: string }[] }[];
}

interface Resources {
  resources?: { name: string; kind: string }[];
}

/** A cluster's version and APIs, as `helm install` would find them. */
export async function capabilitiesOf({ connection }: Client, signal?: AbortSignal): Promise<Capabilities> {
  const read = async <T>(path: string): Promise<T> =>
    JSON.parse(await connection.send({ method: 'GET', path, signal }));
  const [{ gitVersion }, { groups = [] }] = await Promise.all([
    read<{ gitVersion: string }>('/version'),
    read<Groups>('/apis'),
  ]);
  const served = [
    'v1',
    ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion)),
  ];
  const apis = await Promise.all(
    served.map(async (api) => {
      // An aggregated API that is down must not stop every chart.
      const { resources = [] } = await read<Resources>(groupVersionPath(api)).catch((error): Resources => {
        if (hasStatus(error, 503) || hasStatus(error, 404)) return {};
        throw error;
      });
      return [
        api,
        ...resources.filter(({ name }) => !name.includes('/')).map(({ kind }) => `${api}/${kind}`),
      ];
    }),
  );
  return { version: gitVersion, apis: apis.flat() };
}
