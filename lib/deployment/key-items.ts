import { DynamoDBClient, paginateQuery, paginateScan } from '@aws-sdk/client-dynamodb';
import { toKeyItem } from '../aws/dynamo-key-table.ts';
import { OUTPUTS } from '../formats/description.ts';
import type { KeyItem } from '../formats/key-item.ts';
import type { Key } from '../formats/message.ts';
import {
  ITEM_VERSION,
  keyPartitionPrefix,
  PARTITION_KEY,
  parseKeyPartition,
} from '../formats/table-layout.ts';
import type { Deployment } from './deployment.ts';
import { readItems } from './read-items.ts';

export interface StoredKey {
  controller: string;
  key: Key;
  item: KeyItem;
}

export interface KeyScope {
  controller?: string;
  cluster?: string;
}

/** Reads only the items of the keys in scope. A key's first run may take a moment to show. */
export async function listKeyItems(
  deployment: Deployment,
  { controller, cluster }: KeyScope,
): Promise<StoredKey[]> {
  const controllers = controller ? [controller] : deployment.controllers.map(({ name }) => name);
  const prefixes = controllers.map((name) => keyPartitionPrefix(name, cluster));
  const items = await readItems(deployment, await partitionsStartingWith(deployment, prefixes));
  return [...items].flatMap(([partition, attributes]) => {
    const parsed = parseKeyPartition(partition);
    return parsed ? { ...parsed, item: toKeyItem(attributes) } : [];
  });
}

async function partitionsStartingWith(deployment: Deployment, prefixes: string[]): Promise<string[]> {
  const { aws, tableName: TableName, outputs } = deployment;
  const IndexName = outputs[OUTPUTS.nameIndex];
  const client = new DynamoDBClient(aws);
  // A stack of the first release has no index.
  const readers = IndexName
    ? prefixes.map((prefix) =>
        paginateQuery(
          { client },
          {
            TableName,
            IndexName,
            KeyConditionExpression: `v = :v AND begins_with(${PARTITION_KEY}, :prefix)`,
            ExpressionAttributeValues: { ':v': { N: `${ITEM_VERSION}` }, ':prefix': { S: prefix } },
          },
        ),
      )
    : [paginateScan({ client }, { TableName, ProjectionExpression: PARTITION_KEY })];
  const pages = await Promise.all(readers.map((reader) => Array.fromAsync(reader))).finally(() =>
    client.destroy(),
  );
  return pages
    .flat()
    .flatMap(({ Items = [] }) => Items.map((item) => item[PARTITION_KEY]?.S ?? ''))
    .filter((partition) => prefixes.some((prefix) => partition.startsWith(prefix)));
}
