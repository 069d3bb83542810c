import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { type Crd, isCrd, storageVersionOf } from '../../controller/versions/crds.ts';
import { pollUntil } from '../../io/poll.ts';
import { CustomResourceDefinition } from '../../kube/builtin-kinds.ts';
import type { Client } from '../../kube/client.ts';
import { hasStatus, messageOf } from '../../kube/errors.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { findCrd, kindAt } from './installed.ts';

export interface Migration {
  crd: string;
  from: string[];
  to: string;
  objects: number;
}

const CONCURRENCY = 8;
const SWITCH_LIMIT_MS = 60_000;

/**
 * Writes each object of these CRDs again, so that the API server stores it in the current version, and then records
 * that no older version is left. It is safe to interrupt and to repeat.
 */
export async function migrateStoredObjects(
  client: Client,
  objects: readonly KubeObject[],
): Promise<Migration[]> {
  const migrations: Migration[] = [];
  for (const { metadata } of objects.filter(isCrd)) {
    const crd = await findCrd(client, metadata.name);
    if (!crd) continue;
    const to = storageVersionOf(crd);
    const from = (crd.status?.storedVersions ?? []).filter((version) => version !== to);
    if (from.length > 0)
      migrations.push({ crd: metadata.name, from, to, objects: await migrate(client, crd) });
  }
  return migrations;
}

async function migrate(client: Client, crd: Crd): Promise<number> {
  const version = storageVersionOf(crd);
  const kind = kindAt(crd, version);
  await untilStoring(client, crd);
  const objects = await client.listMetadata(kind);
  await pLimit(CONCURRENCY).map(objects, (object) =>
    // An empty patch changes nothing that a client sees, and cannot undo another's write.
    client.patch(kind, object.metadata, {}).catch((cause) => {
      if (hasStatus(cause, 404) && cause.details.name) return;
      throw new Error(`cannot migrate ${describeObject(object)}: ${messageOf(cause)}`, { cause });
    }),
  );
  // The test fails if the stored version may have changed again meanwhile.
  await client.patch(
    CustomResourceDefinition,
    crd.metadata,
    [
      { op: 'test', path: '/metadata/generation', value: crd.metadata.generation },
      { op: 'replace', path: '/status/storedVersions', value: [version] },
    ],
    { subresource: 'status' },
  );
  return objects.length;
}

/** For a moment after a CRD changes, the API server still writes the old version. Discovery says when that ends. */
async function untilStoring(client: Client, crd: Crd): Promise<void> {
  const { apiVersion, kind, plural } = kindAt(crd, storageVersionOf(crd));
  const hash = createHash('sha256').update(`${apiVersion}/${kind}`).digest().toString('base64', 0, 8);
  const isStoring = async (): Promise<boolean> => {
    const body = await client.connection
      .send({ method: 'GET', path: `/apis/${apiVersion}` })
      .catch((error) => {
        if (hasStatus(error, 404)) return '{}';
        throw error;
      });
    const { resources = [] }: { resources?: { name: string; storageVersionHash?: string }[] } =
      JSON.parse(body);
    return resources.some(({ name, storageVersionHash }) => name === plural && storageVersionHash === hash);
  };
  await pollUntil(`${plural} are stored as ${apiVersion}`, isStoring, {
    everyMs: 100,
    forMs: SWITCH_LIMIT_MS,
  });
}
