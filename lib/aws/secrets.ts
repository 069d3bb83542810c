import type { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { messageOf } from '../kube/errors.ts';
import { AWS_CLIENT_OPTIONS } from './clients.ts';

let client: SecretsManagerClient | undefined;

/** Reads a text secret from Secrets Manager, by name or ARN. The SDK client loads on first use. */
export async function readAwsSecret(id: string): Promise<string> {
  const sdk = await import('@aws-sdk/client-secrets-manager');
  client ??= new sdk.SecretsManagerClient(AWS_CLIENT_OPTIONS);
  try {
    const { SecretString } = await client.send(new sdk.GetSecretValueCommand({ SecretId: id }));
    if (!SecretString) throw new Error('it holds no text');
    return SecretString;
  } catch (cause) {
    throw new Error(`cannot read secret ${id} from Secrets Manager: ${messageOf(cause)}`, { cause });
  }
}
