import {
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageBatchCommand,
  type Message,
  ReceiveMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import { SQS_BATCH_SIZE } from '../../aws/sqs-queue.ts';
import { queueDepth } from '../queues.ts';

export interface SweepOptions {
  sqs: SQSClient;
  queueUrl: string;
  signal: AbortSignal;
  /** How many batches may be open at once. */
  readers: number;
  /** Sees each message once, and returns those to delete. */
  visit(messages: Message[]): Promise<Message[]>;
  /** Called when only messages that another reader has hidden are left. */
  onWait(hidden: number): void;
}

/** Short, since it is how long a killed command's messages stay hidden. */
const MIN_HOLD_SECONDS = 15;
const MAX_HOLD_SECONDS = 300;
/** A low guess at how fast a queue can be read. */
const READ_PER_SECOND = 100;
const COUNT_LAG_SECONDS = 60;

/**
 * One pass over a queue. SQS cannot be browsed, so each message is received, kept hidden until the
 * pass ends, and then made visible again.
 */
export class Sweep {
  readonly #options: SweepOptions;
  readonly #began = Date.now();
  readonly #seen = new Set<string>();
  readonly #deleted = new Set<string>();
  /** The latest receipt of each message that is still in the queue, by id. */
  readonly #held = new Map<string, string>();
  #seenFromBefore = 0;
  #total = 0;
  #kept = 0;
  #repeats = 0;

  constructor(options: SweepOptions) {
    this.#options = options;
  }

  /** Returns how many messages it could not reach, because another reader kept them hidden. */
  async run(): Promise<number> {
    try {
      return await this.#readAll();
    } finally {
      await this.#release();
    }
  }

  async #readAll(): Promise<number> {
    const { sqs, queueUrl, readers, signal, onWait } = this.#options;
    const atStart = await queueDepth(sqs, queueUrl);
    this.#total = atStart.visible + atStart.hidden;
    // Outlasts the hold of a killed command.
    const patienceMs = (holdSeconds(this.#total) + COUNT_LAG_SECONDS) * 1000;
    let progressAt = Date.now();
    for (;;) {
      const [seen, seenFromBefore] = [this.#seen.size, this.#seenFromBefore];
      await this.#round(atStart.visible > SQS_BATCH_SIZE ? readers : 1);
      signal.throwIfAborted();
      const progressed = this.#seenFromBefore > seenFromBefore;
      if (this.#seen.size > seen) progressAt = Date.now();

      const { visible, hidden } = await queueDepth(sqs, queueUrl);
      const elsewhere = Math.max(0, hidden - this.#held.size);
      if (visible === 0 && elsewhere === 0) return 0;
      // A queue that keeps filling is never empty, so it is enough to have seen what was there.
      if (!progressed && this.#seenFromBefore >= this.#total) return 0;
      if (Date.now() - progressAt > patienceMs) return visible + elsewhere;
      if (!progressed && elsewhere > 0) onWait(elsewhere);
    }
  }

  /** Every reader has ended before this does, so that none holds a message past the release. */
  async #round(readers: number): Promise<void> {
    const errors: unknown[] = [];
    const read = async (): Promise<void> => {
      let hasMore = true;
      while (hasMore && errors.length === 0 && !this.#options.signal.aborted)
        hasMore = await this.#readBatch();
    };
    await Promise.all(Array.from({ length: readers }, () => read().catch((error) => errors.push(error))));
    if (errors.length > 0) throw errors[0];
  }

  /** Whether it found a message that was in the queue at the start and had not been seen. */
  async #readBatch(): Promise<boolean> {
    const { sqs, queueUrl: QueueUrl, visit } = this.#options;
    // The more messages stay, the longer they must be held, or the queue would keep serving them again.
    const staying = (this.#total * this.#kept) / Math.max(1, this.#seen.size);
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({
        QueueUrl,
        MaxNumberOfMessages: SQS_BATCH_SIZE,
        VisibilityTimeout: holdSeconds(staying + this.#repeats),
        // Only a long poll asks all of SQS's servers.
        WaitTimeSeconds: 1,
        MessageSystemAttributeNames: ['SentTimestamp'],
        MessageAttributeNames: ['All'],
      }),
    );
    const unseen: Message[] = [];
    const undead: Message[] = [];
    for (const message of Messages) {
      const { MessageId: id = '', ReceiptHandle = '' } = message;
      this.#held.set(id, ReceiptHandle);
      if (this.#deleted.has(id)) undead.push(message);
      else if (this.#seen.has(id)) this.#repeats++;
      else unseen.push(message);
      this.#seen.add(id);
    }
    const fromBefore = unseen.filter(({ Attributes }) => Number(Attributes?.SentTimestamp) <= this.#began);
    this.#seenFromBefore += fromBefore.length;
    const taken = unseen.length > 0 ? await visit(unseen) : [];
    this.#kept += unseen.length - taken.length;
    // A delete with a receipt that has expired succeeds and does nothing, hence the undead.
    await this.#delete([...undead, ...taken]);
    return fromBefore.length > 0;
  }

  async #delete(messages: Message[]): Promise<void> {
    if (messages.length === 0) return;
    const { sqs, queueUrl: QueueUrl } = this.#options;
    const Entries = messages.map(({ MessageId = '' }) => ({
      Id: MessageId,
      ReceiptHandle: this.#held.get(MessageId),
    }));
    const { Successful = [], Failed = [] } = await sqs.send(
      new DeleteMessageBatchCommand({ QueueUrl, Entries }),
    );
    for (const { Id = '' } of Successful) {
      this.#held.delete(Id);
      this.#deleted.add(Id);
    }
    if (Failed[0]) throw new Error(`SQS refused to delete a letter: ${Failed[0].Message ?? Failed[0].Code}`);
  }

  /** A refused entry is one whose hold has ended already. */
  async #release(): Promise<void> {
    const { sqs, queueUrl: QueueUrl } = this.#options;
    const entries = [...this.#held].map(([Id, ReceiptHandle]) => ({
      Id,
      ReceiptHandle,
      VisibilityTimeout: 0,
    }));
    const batches = Array.from({ length: Math.ceil(entries.length / SQS_BATCH_SIZE) }, (_, index) =>
      entries.slice(index * SQS_BATCH_SIZE, (index + 1) * SQS_BATCH_SIZE),
    );
    await pLimit(16).map(batches, (Entries) =>
      sqs.send(new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries })),
    );
  }
}

function holdSeconds(messages: number): number {
  return Math.min(MAX_HOLD_SECONDS, MIN_HOLD_SECONDS + Math.floor(messages / READ_PER_SECOND));
}
