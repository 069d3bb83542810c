import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { SQS_BATCH_SIZE } from '../../aws/sqs-queue.ts';
import { keyId, MAX_MESSAGE_LENGTH } from '../../formats/message.ts';
import type { Found, Visitor } from './visit.ts';

/** Sends letters back to their controllers' queues, and gives up for deletion only those that SQS accepted. */
export class Replayer implements Visitor {
  readonly signal: AbortSignal;
  readonly readers: number;
  readonly counts = { replayed: 0, refused: 0, failedAgain: 0, heartbeats: 0 };
  /** SQS's reason for the last letter that it refused. */
  refusal = '';
  readonly #perSecond: number;
  readonly #began = Date.now();
  readonly #sent = new Set<string>();
  #nextTurn = 0;

  constructor(perSecond: number, signal: AbortSignal) {
    this.signal = signal;
    this.#perSecond = perSecond;
    // No more letters are hidden at once than about a second's worth.
    this.readers = Math.min(16, Math.ceil(perSecond / SQS_BATCH_SIZE));
  }

  summary(): string {
    return `${this.counts.replayed} replayed`;
  }

  async take(letters: Found[], { controller, sqs }: Parameters<Visitor['take']>[1]): Promise<Found[]> {
    const taken = letters.filter(({ replay }) => !replay);
    const waiting = letters.filter((found) => found.replay && !this.#hasFailedAgain(found));
    this.counts.heartbeats += taken.length;
    this.counts.failedAgain += letters.length - taken.length - waiting.length;

    // An unreadable body can be as large as a whole batch may be.
    const hasLarge = waiting.some(({ replay }) => Number(replay?.MessageBody.length) > MAX_MESSAGE_LENGTH);
    while (waiting.length > 0) {
      const batch = waiting.splice(0, hasLarge ? 1 : this.#perSecond);
      await this.#awaitTurn(batch.length);
      if (this.signal.aborted) break;
      taken.push(...(await this.#send(sqs, controller.queueUrl, batch)));
    }
    return taken;
  }

  /** Replaying the letter that a replay caused would never end. */
  #hasFailedAgain(found: Found): boolean {
    return Date.parse(found.letter.sentAt) > this.#began && this.#sent.has(subjectOf(found));
  }

  async #awaitTurn(letters: number): Promise<void> {
    const turn = Math.max(this.#nextTurn, Date.now());
    this.#nextTurn = turn + (letters * 1000) / this.#perSecond;
    await sleep(Math.max(0, turn - Date.now()), undefined, { signal: this.signal }).catch(() => undefined);
  }

  async #send(sqs: SQSClient, QueueUrl: string, batch: Found[]): Promise<Found[]> {
    for (const found of batch) this.#sent.add(subjectOf(found));
    const Entries = batch.map(({ letter, replay }) => ({ Id: letter.id, MessageBody: '', ...replay }));
    const { Successful = [], Failed = [] } = await sqs.send(
      new SendMessageBatchCommand({ QueueUrl, Entries }),
    );
    const accepted = batch.filter(({ letter }) => Successful.some(({ Id }) => Id === letter.id));
    this.counts.replayed += accepted.length;
    this.counts.refused += batch.length - accepted.length;
    this.refusal = Failed[0]?.Message ?? Failed[0]?.Code ?? this.refusal;
    return accepted;
  }
}

function subjectOf({ letter, message }: Found): string {
  return `${letter.controller}/${letter.name ? keyId(letter) : message.MD5OfBody}`;
}
