import { DynamoDB } from '@aws-sdk/client-dynamodb';
import {
  admit,
  ConfigMap,
  defineController,
  defineKind,
  done,
  requeueAfter,
  TerminalError,
  z,
} from 'outboard';

/** More than the 16 at which Lambda stops a function that feeds its own queue. */
export const CHAIN_LENGTH = 20;

/** Only ConfigMaps with these labels are reviewed, so the trial holds up nothing else in the cluster. */
export const REFUSED_LABELS = { 'test.outboard.dev/trial': 'refuse' };
export const EVENT_SOURCE = 'outboard.trial';

const Trial = defineKind({
  apiVersion: 'test.outboard.dev/v1',
  kind: 'Trial',
  spec: z.object({ act: z.enum(['answer', 'requeue', 'overreach', 'give-up', 'crash']) }),
  status: z.object({ runs: z.int().optional(), refusal: z.string().optional() }),
});

export default defineController({
  name: 'trial',
  for: Trial,
  timeoutSeconds: 10,
  concurrency: 2,
  admission: [
    admit(ConfigMap, { selector: { matchLabels: REFUSED_LABELS }, validate: () => 'told to refuse' }),
  ],
  triggers: [
    { pattern: { source: [EVENT_SOURCE] }, map: () => [{ namespace: 'outboard-system', name: 'answer' }] },
  ],

  async reconcile({ spec: { act }, status }, { setStatus }) {
    if (act === 'give-up') throw new TerminalError('told to give up');
    if (act === 'crash') process.exit(1);
    const runs = (status?.runs ?? 0) + 1;
    await setStatus({ runs, refusal: act === 'overreach' ? await readOthersItem() : undefined });
    return act === 'requeue' && runs < CHAIN_LENGTH ? requeueAfter(1) : done();
  },
});

/** Its role admits only the items under its own name. */
function readOthersItem(): Promise<string> {
  return new DynamoDB()
    .getItem({ TableName: process.env.OUTBOARD_TABLE, Key: { pk: { S: 'other#item' } } })
    .then(
      () => 'none',
      (error) => error.name,
    );
}
