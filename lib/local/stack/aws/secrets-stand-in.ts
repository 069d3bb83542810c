import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { LocalStack } from '../template.ts';
import { arnOf } from './account.ts';
import { type AwsCall, AwsError, replyJson, requirePrincipal } from './gateway.ts';

interface SecretProperties {
  SecretString?: string;
  GenerateSecretString?: {
    PasswordLength?: number;
    SecretStringTemplate?: string;
    GenerateStringKey?: string;
  };
}

export function secretArn(name: string): string {
  return arnOf('secretsmanager', `secret:${name}-LOCAL0`);
}

export function secretNameOf({ SecretId, Name }: AwsCall['input']): string {
  return String(SecretId ?? Name).replace(/^arn:.*:secret:(.*?)(-LOCAL0)?$/, '$1');
}

/** A stand-in for Secrets Manager: text secrets in memory, with no versions. */
export class SecretsStandIn {
  readonly #secrets = new Map<string, string>();

  put(name: string, value: string): void {
    this.#secrets.set(name, value);
  }

  get(nameOrArn: string): string | undefined {
    return this.#secrets.get(secretNameOf({ SecretId: nameOrArn }));
  }

  /** Creates the template's secrets. Those that exist keep their values. */
  create(stack: LocalStack): void {
    for (const { name, properties } of stack.resources<SecretProperties>('AWS::SecretsManager::Secret')) {
      if (!this.#secrets.has(name)) this.put(name, properties.SecretString ?? generate(properties));
    }
  }

  serve(call: AwsCall, response: ServerResponse): void {
    requirePrincipal(call);
    const { action, input } = call;
    const name = secretNameOf(input);
    if (action === 'CreateSecret' && this.#secrets.has(name))
      throw new AwsError('ResourceExistsException', `there is a secret named ${name}`);
    if (action === 'CreateSecret' || action === 'PutSecretValue') this.put(name, String(input.SecretString));
    else if (!['GetSecretValue', 'DescribeSecret', 'DeleteSecret'].includes(action))
      throw new AwsError('UnknownOperationException', `the stand-in has no ${action}`);

    const value = this.#secrets.get(name);
    if (value === undefined)
      throw new AwsError('ResourceNotFoundException', `there is no secret named ${name}`);
    if (action === 'DeleteSecret') this.#secrets.delete(name);
    const secret = { Name: name, ARN: secretArn(name) };
    replyJson(response, action === 'GetSecretValue' ? { ...secret, SecretString: value } : secret);
  }
}

function generate({ GenerateSecretString = {} }: SecretProperties): string {
  const { PasswordLength = 32, SecretStringTemplate = '{}', GenerateStringKey } = GenerateSecretString;
  const password = randomBytes(PasswordLength).toString('hex').slice(0, PasswordLength);
  if (!GenerateStringKey) return password;
  return JSON.stringify({ ...JSON.parse(SecretStringTemplate), [GenerateStringKey]: password });
}
