import { builtinSchema, defineKind, z } from 'outboard';

const common = {
  jobTemplate: builtinSchema('JobTemplateSpec'),
  concurrencyPolicy: z.enum(['Allow', 'Forbid', 'Replace']).default('Allow'),
  suspend: z.boolean().default(false),
  startingDeadlineSeconds: z.int().min(1).optional().describe('A run that is later than this is skipped.'),
  successfulJobsHistoryLimit: z.int().min(0).default(3),
  failedJobsHistoryLimit: z.int().min(0).default(1),
};

const field = z
  .string()
  .regex(/^[-*,/\w]+$/)
  .default('*');
const schedule = z.object({ minute: field, hour: field, dayOfMonth: field, month: field, dayOfWeek: field });

export function cronLine({ minute, hour, dayOfMonth, month, dayOfWeek }: z.output<typeof schedule>): string {
  return [minute, hour, dayOfMonth, month, dayOfWeek].join(' ');
}

/** v2 gives each field of the schedule a name. v1 has the one line of a crontab. */
export const CronJob = defineKind({
  apiVersion: 'batch.example.com/v2',
  kind: 'CronJob',
  spec: z.object({ schedule: schedule.describe('In UTC.'), ...common }),
  status: z.object({ active: z.array(z.string()).optional(), lastScheduleTime: z.iso.datetime().optional() }),
  selectableFields: ['.spec.suspend'],
  versions: {
    v1: {
      spec: z.object({ schedule: z.string().regex(/^[-*,/\w]+( [-*,/\w]+){4}$/), ...common }),
      toStored({ spec }) {
        const [minute, hour, dayOfMonth, month, dayOfWeek] = spec.schedule.split(' ');
        return { spec: { ...spec, schedule: { minute, hour, dayOfMonth, month, dayOfWeek } } };
      },
      fromStored: ({ spec }) => ({ spec: { ...spec, schedule: cronLine(spec.schedule) } }),
    },
  },
});
