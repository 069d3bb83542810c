import type { Stack } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Outboard } from 'outboard/cdk';

const SHIPPED = ['compass', 'objectdeployment', 'objectset', 'objectsetphase', 'update', 'workspace'];

export function addOutboard(stack: Stack): Outboard {
  const outboard = new Outboard(stack, 'Outboard', {
    controllers: [
      ...SHIPPED,
      {
        controller: 'manifest',
        concurrency: 5,
        memoryMb: 2048,
        backoff: { deadLetterAfter: 5 },
        environment: { TEAM: 'blue' },
      },
      new URL('./engines.ts', import.meta.url),
    ],
    clusters: [
      'local',
      { id: 'prod', eks: { name: 'prod' } },
      { id: 'edge', kubeconfigSecretPrefix: 'fleet/edge', group: 'a' },
    ],
    alarmTopic: new Topic(stack, 'Pager'),
    logRetention: RetentionDays.ONE_WEEK,
    tracing: true,
    webhook: { reservedConcurrency: 5 },
  });
  const { queue, deadLetterQueue, role, logGroup } = outboard.controller('manifest');
  for (const each of [queue, deadLetterQueue]) each.grantSendMessages(role);
  logGroup.grantRead(role);
  return outboard;
}
