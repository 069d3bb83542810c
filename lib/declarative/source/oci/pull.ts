import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../kube/errors.ts';
import { isRecord } from '../../../kube/json.ts';
import { LayerError, MAX_LAYER_BYTES, TOO_LARGE } from '../input/limits.ts';
import { type Challenge, parseChallenges } from './challenge.ts';
import type { Credential } from './credentials.ts';
import { get, readBody, TransientError } from './http.ts';
import type { Repository } from './reference.ts';

export interface Pull {
  repository: Repository;
  digest: string;
  credential?: Credential;
  signal: AbortSignal;
}

/** Short, since the function is billed for them and the key's own backoff follows. */
const RETRY_PAUSES_MS = [100, 400];
const MAX_TOKEN_REPLY_BYTES = 256 * 1024;

/** Downloads a blob and checks its digest. */
export async function pullBlob(pull: Pull): Promise<Buffer> {
  const { repository, digest, signal } = pull;
  for (let attempt = 0; ; attempt++) {
    try {
      return await download(pull);
    } catch (error) {
      if (error instanceof LayerError) throw error;
      const pause = RETRY_PAUSES_MS[attempt];
      if (!(error instanceof TransientError) || pause === undefined || signal.aborted) {
        const cause = signal.aborted ? 'the run has no more time for it' : messageOf(error);
        throw new Error(
          `cannot pull ${repository.path}@${digest} from registry ${repository.host}: ${cause}`,
        );
      }
      await sleep(pause);
    }
  }
}

async function download(pull: Pull): Promise<Buffer> {
  const { repository, digest, signal } = pull;
  const url = new URL(`/v2/${repository.path}/blobs/${digest}`, repository.origin);
  let answer = await get(repository, url, undefined, signal);
  // A host that we were redirected to has no claim to the registry's credentials.
  if (answer.status === 401 && answer.url.origin === url.origin) {
    const challenges = parseChallenges(answer.response.headers['www-authenticate'] ?? '');
    const authorization = await answerChallenge(pull, challenges);
    if (authorization) answer = await get(repository, url, authorization, signal);
  }
  if (answer.status !== 200) throw refusal(pull, answer.url, answer.status);
  const blob = await readBody(answer, MAX_LAYER_BYTES);
  if (!blob) throw new LayerError(TOO_LARGE);
  const actual = `sha256:${hash('sha256', blob)}`;
  if (actual !== digest) throw new Error(`the digest does not match: what it served is ${actual}`);
  return blob;
}

async function answerChallenge(pull: Pull, challenges: Challenge[]): Promise<string | undefined> {
  const { repository, credential, signal } = pull;
  const basic = credential && `Basic ${await credential.basic(signal)}`;
  const bearer = challenges.find(({ scheme }) => scheme === 'bearer');
  if (!bearer) {
    if (challenges.some(({ scheme }) => scheme === 'basic')) return basic;
    throw new Error('it answered 401 with neither a Basic nor a Bearer challenge');
  }
  const realm = URL.parse(bearer.parameters.get('realm') ?? '');
  if (!realm) throw new Error('its Bearer challenge has no valid realm');
  const service = bearer.parameters.get('service');
  if (service) realm.searchParams.set('service', service);
  realm.searchParams.set('scope', `repository:${repository.path}:pull`);

  const answer = await get(repository, realm, basic, signal);
  if (answer.status !== 200) throw refusal(pull, answer.url, answer.status);
  const token = tokenIn(await readBody(answer, MAX_TOKEN_REPLY_BYTES));
  if (!token) throw new Error(`its token service at ${realm.host} gave no token`);
  return `Bearer ${token}`;
}

function tokenIn(body: Buffer | undefined): string | undefined {
  try {
    const reply: unknown = JSON.parse(`${body}`);
    const token = isRecord(reply) && (reply.token || reply.access_token);
    return typeof token === 'string' && /^[!-~]+$/.test(token) ? token : undefined;
  } catch {
    return undefined;
  }
}

function refusal({ credential }: Pull, url: URL, status: number): Error {
  const answered = `${url.host} answered ${status}`;
  if (status === 404) return new Error(`${answered}; the digest must be that of a layer, not of an image`);
  if (status !== 401 && status !== 403) return new Error(answered);
  return new Error(
    credential
      ? `${answered} to the credentials of ${credential.source}`
      : `${answered}, and no pull Secret that credSecretSelector selects has an entry for this repository`,
  );
}
