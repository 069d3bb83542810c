import { setImmediate } from 'node:timers/promises';
import {
  type AttributeValue,
  BatchGetItemCommand,
  type DynamoDBClient,
  GetItemCommand,
} from '@aws-sdk/client-dynamodb';
import { PARTITION_KEY } from '../formats/table-layout.ts';

type Item = Record<string, AttributeValue>;

interface Batch {
  partitions: Set<string>;
  /** Lacks what DynamoDB left unprocessed. */
  answered: Promise<Map<string, Item | undefined>>;
}

const MAX_BATCH_SIZE = 100;

/** Consistent reads of the table. Those that begin together, as for a batch of echoes, share one call. */
export class ItemReader {
  readonly #dynamo: DynamoDBClient;
  readonly #table: string;
  /** Not sent yet. A read must never join a call that has left, whose answer may be older than that read. */
  #gathering: Batch | undefined;

  constructor(dynamo: DynamoDBClient, table: string) {
    this.#dynamo = dynamo;
    this.#table = table;
  }

  async read(partition: string): Promise<Item | undefined> {
    if (!this.#gathering || this.#gathering.partitions.size === MAX_BATCH_SIZE)
      this.#gathering = this.#gather();
    this.#gathering.partitions.add(partition);
    const answered = await this.#gathering.answered;
    if (answered.has(partition)) return answered.get(partition);
    // The SDK retries a throttled call, but not a batch's unprocessed keys.
    const alone = new GetItemCommand({ TableName: this.#table, Key: keyOf(partition), ConsistentRead: true });
    return (await this.#dynamo.send(alone)).Item;
  }

  #gather(): Batch {
    const partitions = new Set<string>();
    const answered = setImmediate().then(() => {
      if (this.#gathering?.partitions === partitions) this.#gathering = undefined;
      return partitions.size > 1 ? this.#readAll([...partitions]) : new Map();
    });
    return { partitions, answered };
  }

  async #readAll(partitions: string[]): Batch['answered'] {
    const table = this.#table;
    const { Responses, UnprocessedKeys } = await this.#dynamo.send(
      new BatchGetItemCommand({
        RequestItems: { [table]: { Keys: partitions.map(keyOf), ConsistentRead: true } },
      }),
    );
    const answered = new Map<string, Item | undefined>(partitions.map((partition) => [partition, undefined]));
    for (const item of Responses?.[table] ?? []) answered.set(partitionOf(item), item);
    for (const key of UnprocessedKeys?.[table]?.Keys ?? []) answered.delete(partitionOf(key));
    return answered;
  }
}

function keyOf(partition: string): Item {
  return { [PARTITION_KEY]: { S: partition } };
}

function partitionOf(item: Item): string {
  return item[PARTITION_KEY]?.S ?? '';
}
