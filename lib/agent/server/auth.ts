import { createHash } from 'node:crypto';
import type { Metadata } from '@grpc/grpc-js';
import { LRUCache } from 'lru-cache';
import { hasStatus, messageOf } from '../../kube/errors.ts';
import type { Connection } from '../../kube/transport/connection.ts';
import { AgentError } from '../errors.ts';
import { log } from '../log.ts';

export interface AuthOptions {
  audiences: string[];
  namespace: string;
  name: string;
}

interface TokenStatus {
  authenticated?: boolean;
  audiences?: string[];
  user?: { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
}

const REVIEW_TIMEOUT_MS = 10_000;
const ALLOWED_FOR_MS = 60_000;
const REFUSED_FOR_MS = 5_000;

/** Admits a caller whose token is for this workspace, and who may `use` its `rpc` subresource. */
export class KubeAuth {
  readonly #connection: Connection;
  readonly #options: AuthOptions;
  readonly #verdicts = new LRUCache<string, { refusal: AgentError | undefined }>({ max: 1000 });

  constructor(connection: Connection, options: AuthOptions) {
    this.#connection = connection;
    this.#options = options;
  }

  async admit(metadata: Metadata): Promise<void> {
    const token = /^bearer +(\S+)$/i.exec(`${metadata.get('authorization')[0]}`)?.[1];
    if (!token) throw new AgentError('UNAUTHENTICATED', 'the call has no bearer token');
    const key = createHash('sha256').update(token).digest('hex');
    let verdict = this.#verdicts.get(key);
    if (!verdict) {
      verdict = { refusal: await this.#refusalOf(token) };
      this.#verdicts.set(key, verdict, { ttl: verdict.refusal ? REFUSED_FOR_MS : ALLOWED_FOR_MS });
    }
    if (verdict.refusal) throw verdict.refusal;
  }

  async #refusalOf(token: string): Promise<AgentError | undefined> {
    const { audiences, namespace, name } = this.#options;
    const identity = await this.#review<TokenStatus>('authentication', 'TokenReview', { token, audiences });
    // An authenticator that ignores audiences accepts any token, but does not echo ours.
    if (!identity.authenticated || !identity.audiences?.some((audience) => audiences.includes(audience))) {
      return new AgentError(
        'UNAUTHENTICATED',
        `the token is not valid for audience ${audiences.join(' or ')}`,
      );
    }

    const { username: user, uid, groups, extra } = identity.user ?? {};
    const resourceAttributes = {
      verb: 'use',
      group: 'auto.pulumi.com',
      version: 'v1alpha1',
      resource: 'workspaces',
      subresource: 'rpc',
      namespace,
      name,
    };
    const { allowed, reason } = await this.#review<{ allowed?: boolean; reason?: string }>(
      'authorization',
      'SubjectAccessReview',
      { user, uid, groups, extra, resourceAttributes },
    );
    return allowed ? undefined : new AgentError('PERMISSION_DENIED', reason || 'forbidden');
  }

  async #review<Status>(group: string, kind: string, spec: unknown): Promise<Status> {
    const apiVersion = `${group}.k8s.io/v1`;
    try {
      const reply = await this.#connection.send({
        method: 'POST',
        path: `/apis/${apiVersion}/${kind.toLowerCase()}s`,
        body: JSON.stringify({ apiVersion, kind, spec }),
        signal: AbortSignal.timeout(REVIEW_TIMEOUT_MS),
      });
      return JSON.parse(reply).status;
    } catch (error) {
      if (!hasStatus(error, 403))
        throw new AgentError('UNAVAILABLE', `the ${kind} failed: ${messageOf(error)}`);
      const { POD_NAMESPACE = this.#options.namespace, POD_SA_NAME = 'default' } = process.env;
      const remedy =
        `kubectl create clusterrolebinding ${POD_NAMESPACE}:${POD_SA_NAME}:auth-delegator ` +
        `--clusterrole=system:auth-delegator --serviceaccount=${POD_NAMESPACE}:${POD_SA_NAME}`;
      log('warn', `this pod may not create a ${kind}`, { remedy });
      throw new AgentError('UNAUTHENTICATED', `${kind} API is unavailable; allow it with: ${remedy}`);
    }
  }
}
