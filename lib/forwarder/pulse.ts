import { setTimeout as sleep } from 'node:timers/promises';
import type { ForwarderConfig } from '../formats/forwarder-config.ts';
import { type Heartbeat, MAX_HEARTBEAT_KINDS } from '../formats/message.ts';
import { messageOf } from '../kube/errors.ts';
import { log } from './log.ts';

export interface PulseOptions {
  config: ForwarderConfig;
  /** Returns the messages that were refused. */
  send(queueUrl: string, messages: Heartbeat[]): Promise<Heartbeat[]>;
  /** The kinds whose watches are failing now. */
  failingKinds(): string[];
  /** The entries of a controller's watch list that nothing uses. */
  unusedKinds(controller: string): string[];
  /** @default 60 */
  heartbeatSeconds?: number;
}

/** A watch must fail this many checks in a row to be reported, so that a restart of the API server is no alarm. */
const CHECKS_TO_REPORT = 4;
const MAX_CHECK_MS = 5_000;

/** Sends the forwarder's heartbeats, and knows whether its queues can be reached. */
export class Pulse {
  readonly #options: PulseOptions;
  readonly #unreachable = new Set<string>();
  /** For each failing kind, how many checks in a row have found it so. */
  #failing = new Map<string, number>();
  #hasSent = false;

  constructor(options: PulseOptions) {
    this.#options = options;
  }

  /** SQS has answered, and the last call to each queue worked. */
  get reachesQueues(): boolean {
    return this.#hasSent && this.#unreachable.size === 0;
  }

  /** Notes how a send to a queue ends. */
  async observe<T>(queueUrl: string, sending: Promise<T>): Promise<T> {
    try {
      const result = await sending;
      this.#hasSent = true;
      this.#unreachable.delete(queueUrl);
      return result;
    } catch (error) {
      this.#unreachable.add(queueUrl);
      throw error;
    }
  }

  /** Resolves after the first beat, and goes on until the signal fires. */
  async start(signal: AbortSignal): Promise<void> {
    // With no grace: an upgrade counts as good once a first beat names no kind.
    this.#failing = new Map(this.#options.failingKinds().map((kind) => [kind, CHECKS_TO_REPORT]));
    await this.#beat((_queueUrl, index) => index === 0);
    this.#keepBeating(signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
  }

  /** Each beat takes the next queue, so that one paused controller does not silence the cluster. News goes to all. */
  async #keepBeating(signal: AbortSignal): Promise<void> {
    const { config, failingKinds, heartbeatSeconds = 60 } = this.#options;
    const checksPerBeat = Math.ceil((heartbeatSeconds * 1000) / MAX_CHECK_MS);
    for (let check = 1; ; check++) {
      await sleep((heartbeatSeconds * 1000) / checksPerBeat, undefined, { signal });
      const before = this.#unwatched.join();
      this.#failing = new Map(failingKinds().map((kind) => [kind, (this.#failing.get(kind) ?? 0) + 1]));
      const isNews = this.#unwatched.join() !== before;
      const turn = (check / checksPerBeat) % config.controllers.length;
      await this.#beat((queueUrl, index) => isNews || index === turn || this.#unreachable.has(queueUrl));
    }
  }

  get #unwatched(): string[] {
    return [...this.#failing].flatMap(([kind, checks]) => (checks >= CHECKS_TO_REPORT ? kind : [])).sort();
  }

  async #beat(isDue: (queueUrl: string, index: number) => boolean): Promise<void> {
    const { config, send, unusedKinds } = this.#options;
    const due = config.controllers.filter(({ queueUrl }, index) => isDue(queueUrl, index));
    await Promise.all(
      due.map(async ({ name, queueUrl }) => {
        const beat: Heartbeat = {
          type: 'heartbeat',
          cluster: config.cluster,
          digest: config.digest,
          unwatched: capped(this.#unwatched),
          unused: capped(unusedKinds(name)),
        };
        const sending = send(queueUrl, [beat]).then((refused) => {
          if (refused.length > 0) throw new Error('the queue refused it');
        });
        await this.observe(queueUrl, sending).catch((error) =>
          log('WARN', 'cannot send a heartbeat', { controller: name, error: messageOf(error) }),
        );
      }),
    );
  }
}

function capped(kinds: string[]): string[] | undefined {
  return kinds.length > 0 ? kinds.slice(0, MAX_HEARTBEAT_KINDS) : undefined;
}
