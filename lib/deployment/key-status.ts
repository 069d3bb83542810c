import { DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { toKeyItem } from '../aws/dynamo-key-table.ts';
import { PARTITION_KEY, parseKeyPartition } from '../formats/table-layout.ts';
import { RESTLESS_LIMIT } from '../runtime/scheduling/hot-loop.ts';
import type { Deployment } from './deployment.ts';

export interface KeyStatus {
  controller: string;
  cluster: string;
  kind: string;
  /** Empty at cluster scope. */
  namespace: string;
  name: string;
  runs: number;
  failures: number;
  lastError: string | null;
  nextRunAt: string | null;
  running: boolean;
  /** It keeps waking itself and is being slowed. */
  hotLoop: boolean;
}

/** Every key whose object exists, or that still has a failure or a timer. */
export async function listKeys(deployment: Deployment, onlyController?: string): Promise<KeyStatus[]> {
  const pages = paginateScan(
    { client: new DynamoDBClient(deployment.aws) },
    {
      TableName: deployment.tableName,
      ConsistentRead: true,
      FilterExpression: 'attribute_exists(#run)',
      ExpressionAttributeNames: { '#run': 'run' },
    },
  );
  const keys: KeyStatus[] = [];
  for await (const { Items = [] } of pages) {
    for (const attributes of Items) {
      const parsed = parseKeyPartition(attributes[PARTITION_KEY]?.S ?? '');
      if (!parsed || (onlyController && parsed.controller !== onlyController)) continue;
      const item = toKeyItem(attributes);
      const { cluster, kind, namespace, name, watched } = parsed.key;
      if ((item.gone || watched) && item.failures === 0 && item.nextRunAt === 0) continue;
      keys.push({
        controller: parsed.controller,
        cluster,
        kind,
        namespace,
        name,
        runs: item.run,
        failures: item.failures,
        lastError: item.lastError || null,
        nextRunAt: item.nextRunAt ? new Date(item.nextRunAt).toISOString() : null,
        running: item.run > item.completed && item.leaseEnd > Date.now(),
        hotLoop: item.restless >= RESTLESS_LIMIT,
      });
    }
  }
  const order = (key: KeyStatus): string => [key.controller, key.cluster, key.namespace, key.name].join(' ');
  return keys.sort((a, b) => (order(a) < order(b) ? -1 : 1));
}
