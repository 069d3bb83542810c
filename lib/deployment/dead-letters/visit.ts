import type { Message, SQSClient } from '@aws-sdk/client-sqs';
import type { ControllerOutput } from '../../formats/description.ts';
import { Progress } from '../../io/progress.ts';
import { counted } from '../../io/text.ts';
import type { Deployment } from '../deployment.ts';
import { queueDepth, sqsOf } from '../queues.ts';
import { type Letter, type ReadLetter, readLetter } from './letter.ts';
import { Sweep } from './sweep.ts';

export type Found = ReadLetter & { message: Message };

export interface Selection {
  deployment: Deployment;
  controllers: ControllerOutput[];
  includes(letter: Letter): boolean;
}

export interface Visitor {
  signal: AbortSignal;
  /** Batches open at once in each queue. @default 16 */
  readers?: number;
  /** Gets at most ten selected letters, and returns those to delete. */
  take(letters: Found[], from: { controller: ControllerOutput; sqs: SQSClient }): Promise<Found[]>;
  /** What has been done so far, for the progress line. */
  summary(): string;
}

/** Shows each selected letter to the visitor once. However it ends, those that stay are visible again. */
export async function visitLetters(selection: Selection, visitor: Visitor): Promise<void> {
  const { deployment, controllers, includes } = selection;
  const { signal, readers = 16 } = visitor;
  const sqs = sqsOf(deployment);
  const progress = new Progress();
  const depths = await Promise.all(controllers.map(({ deadLetterUrl }) => queueDepth(sqs, deadLetterUrl)));
  const total = depths.reduce((sum, { visible, hidden }) => sum + visible + hidden, 0);
  let read = 0;

  const sweep = async (controller: ControllerOutput): Promise<void> => {
    const visit = async (messages: Message[]): Promise<Message[]> => {
      const selected = messages
        .map((message) => ({ ...readLetter(controller.name, message), message }))
        .filter(({ letter }) => includes(letter));
      const taken = selected.length > 0 ? await visitor.take(selected, { controller, sqs }) : [];
      read += messages.length;
      progress.show(`Read ${read} of about ${Math.max(total, read)}; ${visitor.summary()}`);
      return taken.map(({ message }) => message);
    };
    const whose = (count: number): string => `${counted(count, 'letter')} of ${controller.name}`;
    const onWait = (hidden: number): void =>
      progress.show(`Waiting for ${whose(hidden)} that another command, or a killed one, has hidden`);

    const queueUrl = controller.deadLetterUrl;
    const missed = await new Sweep({ sqs, queueUrl, signal, readers, visit, onWait }).run();
    if (missed > 0)
      throw new Error(`another reader keeps ${whose(missed)} hidden; try again when it has ended`);
  };

  const results = await Promise.allSettled(controllers.map(sweep));
  progress.clear();
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
