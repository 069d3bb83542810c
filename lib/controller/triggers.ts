import type { AdmissionContext } from './admission/admit.ts';
import type { Target } from './context.ts';

/** An event as EventBridge delivers it. A schedule's has an empty `detail`. */
export interface AwsEvent {
  id: string;
  source: string;
  'detail-type': string;
  account: string;
  region: string;
  time: string;
  resources: string[];
  detail: Record<string, unknown>;
}

export type TriggerContext = Pick<AdmissionContext, 'cluster' | 'client' | 'log' | 'signal'>;

/** Wakes objects on a schedule or on an AWS event. */
export type Trigger = (
  | {
      /** As EventBridge writes it, in UTC: `rate(5 minutes)` or `cron(0 3 * * ? *)`. */
      schedule: string;
      pattern?: never;
    }
  | {
      /** An EventBridge pattern, such as `{ source: ['aws.ecr'] }`. */
      pattern: Record<string, unknown>;
      /** Its name or ARN. @default the default bus */
      eventBus?: string;
      schedule?: never;
    }
) & {
  /** Says which objects an event concerns. It is called once for each cluster in which the controller runs. */
  map(event: AwsEvent, context: TriggerContext): Target[] | Promise<Target[]>;
};
