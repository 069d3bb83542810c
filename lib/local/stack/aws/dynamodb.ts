import type { Server, ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import {
  CreateTableCommand,
  type CreateTableInput,
  type DynamoDBClient,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import type { LocalStack } from '../template.ts';
import { type AwsCall, replayRequest } from './gateway.ts';

// It ships no types.
const dynalite: (options: { createTableMs: number }) => Server = createRequire(import.meta.url)('dynalite');

/** The dynalite emulator, in memory. It has no TTL, and returns no item with a failed condition. */
export class LocalDynamoDb {
  readonly #server = dynalite({ createTableMs: 0 });

  serve(call: AwsCall, response: ServerResponse): void {
    this.#server.emit('request', replayRequest(call), response);
  }
}

export async function createTables(client: DynamoDBClient, stack: LocalStack): Promise<void> {
  for (const { name, properties } of stack.resources<CreateTableInput>('AWS::DynamoDB::Table')) {
    const { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes } = properties;
    const table = { TableName: name, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes };
    await client.send(new CreateTableCommand({ ...table, BillingMode: 'PAY_PER_REQUEST' }));
    await waitUntilTableExists(
      { client, minDelay: 0.02, maxDelay: 0.1, maxWaitTime: 30 },
      { TableName: name },
    );
  }
}
