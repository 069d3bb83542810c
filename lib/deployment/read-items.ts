import { setTimeout as sleep } from 'node:timers/promises';
import { type AttributeValue, BatchGetItemCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import pLimit from 'p-limit';
import { PARTITION_KEY } from '../formats/table-layout.ts';
import type { Deployment } from './deployment.ts';

export type Attributes = Record<string, AttributeValue>;

const BATCH_SIZE = 100;
const CONCURRENT_BATCHES = 8;
const THROTTLED_WAIT_MS = 200;

/** The table's items that exist among these, by partition key. */
export async function readItems(
  { aws, tableName }: Deployment,
  partitions: readonly string[],
): Promise<Map<string, Attributes>> {
  const dynamo = new DynamoDBClient(aws);
  const found = new Map<string, Attributes>();
  const batches = Map.groupBy(partitions, (_partition, index) => Math.floor(index / BATCH_SIZE));
  const read = async (Keys: Attributes[]): Promise<void> => {
    const { Responses, UnprocessedKeys } = await dynamo.send(
      new BatchGetItemCommand({ RequestItems: { [tableName]: { Keys, ConsistentRead: true } } }),
    );
    for (const item of Responses?.[tableName] ?? []) found.set(item[PARTITION_KEY]?.S ?? '', item);
    const rest = UnprocessedKeys?.[tableName]?.Keys;
    if (rest?.length) await sleep(THROTTLED_WAIT_MS).then(() => read(rest));
  };
  await pLimit(CONCURRENT_BATCHES)
    .map(batches.values(), (batch) => read(batch.map((S) => ({ [PARTITION_KEY]: { S } }))))
    .finally(() => dynamo.destroy());
  return found;
}
