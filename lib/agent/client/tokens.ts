import { LRUCache } from 'lru-cache';
import { ServiceAccount } from '../../kube/builtin-kinds.ts';
import type { Client } from '../../kube/client.ts';
import type { ObjectName } from '../../kube/objects.ts';
import { resourcePath } from '../../kube/transport/paths.ts';

interface Token {
  value: string;
  expiresAt: number;
}

const LIFETIME_SECONDS = 900;
const RENEW_BEFORE_MS = 300_000;

/** Short-lived tokens of one service account, each for one workspace's audience. They stay in memory. */
export class AudienceTokens {
  readonly #account: ObjectName;
  readonly #now: () => number;
  readonly #tokens = new LRUCache<string, Token>({ max: 1000 });

  constructor(account: ObjectName, now: () => number = Date.now) {
    this.#account = account;
    this.#now = now;
  }

  async get(client: Client, audience: string, signal: AbortSignal): Promise<string> {
    const held = this.#tokens.get(keyOf(client, audience));
    if (held && held.expiresAt - this.#now() > RENEW_BEFORE_MS) return held.value;
    try {
      const token = await this.#request(client, audience, signal);
      this.#tokens.set(keyOf(client, audience), token);
      return token.value;
    } catch (error) {
      if (held && held.expiresAt > this.#now() && !signal.aborted) return held.value;
      throw error;
    }
  }

  evict(client: Client, audience: string): void {
    this.#tokens.delete(keyOf(client, audience));
  }

  // Straight on the connection: this changes nothing in the cluster, so it is not one of the run's writes.
  async #request({ connection }: Client, audience: string, signal: AbortSignal): Promise<Token> {
    const spec = { audiences: [audience], expirationSeconds: LIFETIME_SECONDS };
    const reply = await connection.send({
      method: 'POST',
      path: resourcePath(ServiceAccount, { ...this.#account, subresource: 'token' }),
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec }),
      signal,
    });
    const { token, expirationTimestamp } = JSON.parse(reply).status;
    return { value: token, expiresAt: Date.parse(expirationTimestamp) };
  }
}

function keyOf({ connection }: Client, audience: string): string {
  return `${connection.id}/${audience}`;
}
