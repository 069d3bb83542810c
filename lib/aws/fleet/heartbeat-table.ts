import { type AttributeValue, type DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import type { HeartbeatItem } from '../../formats/heartbeat-item.ts';
import {
  heartbeatPartition,
  ITEM_VERSION,
  PARTITION_KEY,
  TTL_ATTRIBUTE,
} from '../../formats/table-layout.ts';

const LIFETIME_SECONDS = 28 * 24 * 3600;

/** Keeps a heartbeat, unless a later one has overtaken it. */
export async function recordHeartbeat(
  dynamo: DynamoDBClient,
  table: string,
  { controller, cluster }: { controller: string; cluster: string },
  { sentAt, digest, unwatched }: HeartbeatItem,
): Promise<void> {
  const command = new PutItemCommand({
    TableName: table,
    Item: {
      [PARTITION_KEY]: { S: heartbeatPartition(controller, cluster) },
      v: { N: `${ITEM_VERSION}` },
      sentAt: { N: `${sentAt}` },
      ...(digest && { digest: { S: digest } }),
      ...(unwatched.length > 0 && { unwatched: { SS: [...new Set(unwatched)] } }),
      [TTL_ATTRIBUTE]: { N: `${Math.ceil(sentAt / 1000) + LIFETIME_SECONDS}` },
    },
    ConditionExpression: 'attribute_not_exists(sentAt) OR sentAt <= :sentAt',
    ExpressionAttributeValues: { ':sentAt': { N: `${sentAt}` } },
  });
  await dynamo.send(command).catch((error) => {
    if (error?.name !== 'ConditionalCheckFailedException') throw error;
  });
}

export function toHeartbeatItem({
  sentAt,
  digest,
  unwatched,
}: Record<string, AttributeValue>): HeartbeatItem {
  return { sentAt: Number(sentAt?.N), digest: digest?.S, unwatched: (unwatched?.SS ?? []).toSorted() };
}
