import type { ServerResponse } from 'node:http';
import { type AwsCall, AwsError, type AwsGateway, requirePrincipal } from '../gateway.ts';

interface User {
  policyArn?: string;
  keys: Set<string>;
}

const MAX_KEYS = 2;

/** A stand-in for IAM's users, as far as `outboard join` needs them. A key acts as its user's one policy. */
export class UsersStandIn {
  readonly users = new Map<string, User>();
  readonly #gateway: AwsGateway;
  readonly #revoked = new Set<string>();

  constructor(gateway: AwsGateway) {
    this.#gateway = gateway;
  }

  /** Refuses a call that is signed with a deleted key. */
  check({ request }: AwsCall): void {
    const [, key = ''] = /Credential=([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
    if (this.#revoked.has(key))
      throw new AwsError('InvalidClientTokenId', 'the access key has been deleted', 403);
  }

  serve(call: AwsCall, response: ServerResponse): void {
    requirePrincipal(call);
    const { action } = call;
    const result = `<${action}Result>${this.#act(call)}</${action}Result>`;
    response
      .writeHead(200, { 'content-type': 'text/xml' })
      .end(`<${action}Response>${result}</${action}Response>`);
  }

  #act({ action, input }: AwsCall): string {
    const name = String(input.UserName);
    const user = this.users.get(name);
    if (action === 'CreateUser') {
      if (user) throw new AwsError('EntityAlreadyExists', `user ${name} exists`, 409);
      this.users.set(name, { keys: new Set() });
      return '';
    }
    if (!user) throw new AwsError('NoSuchEntity', `there is no user ${name}`, 404);
    switch (action) {
      case 'AttachUserPolicy':
      case 'DetachUserPolicy':
        user.policyArn = action === 'AttachUserPolicy' ? String(input.PolicyArn) : undefined;
        return '';
      case 'CreateAccessKey':
        return this.#createKey(user);
      case 'ListAccessKeys': {
        const members = [...user.keys].map((key) => `<member><AccessKeyId>${key}</AccessKeyId></member>`);
        return `<AccessKeyMetadata>${members.join('')}</AccessKeyMetadata>`;
      }
      case 'DeleteAccessKey':
        if (user.keys.delete(String(input.AccessKeyId))) this.#revoked.add(String(input.AccessKeyId));
        return '';
      case 'DeleteUser':
        if (user.policyArn || user.keys.size > 0)
          throw new AwsError('DeleteConflict', 'it has a policy or a key', 409);
        this.users.delete(name);
        return '';
      default:
        throw new AwsError('InvalidAction', `the stand-in has no ${action}`);
    }
  }

  #createKey({ policyArn, keys }: User): string {
    if (!policyArn)
      throw new AwsError('InvalidAction', 'the stand-in makes keys only for a user with a policy');
    if (keys.size >= MAX_KEYS) throw new AwsError('LimitExceeded', `a user may have ${MAX_KEYS} keys`, 409);
    const { AWS_ACCESS_KEY_ID: key = '', AWS_SECRET_ACCESS_KEY: secret } =
      this.#gateway.environmentFor(policyArn);
    keys.add(key);
    return `<AccessKey><AccessKeyId>${key}</AccessKeyId><SecretAccessKey>${secret}</SecretAccessKey></AccessKey>`;
  }
}
