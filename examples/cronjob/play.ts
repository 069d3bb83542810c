import { fileURLToPath } from 'node:url';
import { Job, messageOf } from 'outboard';
import type { Play } from '../play.ts';
import { CronJob } from './kind.ts';

const jobTemplate = {
  spec: { template: { spec: { containers: [{ name: 'hello', image: 'busybox:1.37' }] } } },
};

const play: Play = async ({ start, until }) => {
  const { client } = (
    await start({ controllers: [fileURLToPath(new URL('./controller.ts', import.meta.url))] })
  ).cluster;
  const namespace = 'default';
  const create = (schedule: string) =>
    client.create(CronJob.versions.v1, {
      metadata: { namespace, generateName: 'hello-' },
      spec: { schedule, jobTemplate },
    });

  const refusal = await create('61 * * * *').then(() => '', messageOf);
  await until('a schedule with minute 61 is refused', async () =>
    refusal.includes('spec.schedule is invalid'),
  );

  const { metadata } = await create('*/1 * * * *');
  const { spec } = await client.get(CronJob, metadata);
  await until('one written as v1 reads as v2', async () => spec.schedule.minute === '*/1');
  await until(
    'its restart policy was defaulted',
    async () => spec.jobTemplate.spec?.template.spec?.restartPolicy === 'OnFailure',
  );

  await until('at the next minute, its Job runs to the end', async () =>
    (await client.list(Job, { namespace })).some(({ status }) => status?.succeeded),
  );
  await until('v1 shows that run in its status', async () => {
    const { status } = await client.get(CronJob.versions.v1, metadata);
    return status?.lastScheduleTime && status.active?.length === 0;
  });

  await client.patch(CronJob, metadata, { spec: { suspend: true } });
  await until(
    'once suspended, a field selector finds it',
    async () => (await client.list(CronJob, { namespace, fieldSelector: 'spec.suspend=true' })).length === 1,
  );
};

export default play;
