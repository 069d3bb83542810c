import { SQSClient } from '@aws-sdk/client-sqs';
import { AWS_CLIENT_OPTIONS } from '../aws/clients.ts';
import { readAwsSecret } from '../aws/secrets.ts';
import { SQS_BATCH_SIZE, sendBatch } from '../aws/sqs-queue.ts';
import type { Key } from '../formats/message.ts';

/** A new secret takes effect within this. A bad signature never causes a read, so a flood costs none. */
const SECRET_REUSE_MS = 60_000;

let sqs: SQSClient | undefined;

/** Reads a text secret from Secrets Manager at most once a minute. */
export function cachedAwsSecret(id: string): () => Promise<string> {
  let cached: { value: string; until: number } | undefined;
  return async () => {
    if (!cached || cached.until <= Date.now())
      cached = { value: await readAwsSecret(id), until: Date.now() + SECRET_REUSE_MS };
    return cached.value;
  };
}

/** Sends an event for each key to a controller's queue, and throws unless all were accepted. */
export async function sendToQueue(queueUrl: string, keys: readonly Key[]): Promise<void> {
  sqs ??= new SQSClient(AWS_CLIENT_OPTIONS);
  const events = keys.map((key) => ({ type: 'event' as const, ...key }));
  while (events.length > 0) {
    const refused = await sendBatch(sqs, queueUrl, events.splice(0, SQS_BATCH_SIZE));
    if (refused.length > 0) throw new Error(`SQS refused ${refused.length} of the events`);
  }
}
