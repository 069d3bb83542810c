import { type ApiRequest, Connection } from '../kube/transport/connection.ts';

export type Moment = 'before' | 'after';

/** Says whether the run dies at this write. */
export type CrashRule = (moment: Moment, write: ApiRequest) => boolean;

const NEVER = new Promise<never>(() => undefined);

/** One run's connection. After a crash no call on it ever returns, so not even a `catch` or `finally` runs. */
export class CrashingConnection extends Connection {
  /** Resolves after a crash, once the requests that were already on their way have landed. */
  readonly crashed: Promise<void>;
  readonly #shared: Connection;
  readonly #rule: CrashRule;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #crash = Promise.withResolvers<void>();
  #isDead = false;

  constructor(shared: Connection, rule: CrashRule) {
    super(shared.access);
    this.#shared = shared;
    this.#rule = rule;
    this.crashed = this.#crash.promise.then(async () => void (await Promise.allSettled(this.#inFlight)));
  }

  override async send(call: ApiRequest): Promise<string> {
    const isWrite =
      call.method !== 'GET' && !call.path.includes('dryRun=') && !/\/events[/?]/.test(call.path);
    if (this.#isDead || (isWrite && this.#dies('before', call))) return NEVER;
    const reply = this.#shared.send(call);
    this.#inFlight.add(reply);
    await Promise.allSettled([reply]);
    this.#inFlight.delete(reply);
    return this.#isDead || (isWrite && this.#dies('after', call)) ? NEVER : reply;
  }

  #dies(moment: Moment, write: ApiRequest): boolean {
    this.#isDead = this.#rule(moment, write);
    if (this.#isDead) this.#crash.resolve();
    return this.#isDead;
  }
}
