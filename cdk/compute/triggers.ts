import { CfnRule } from 'aws-cdk-lib/aws-events';
import { ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Trigger } from '../../lib/controller/triggers.ts';
import { parseSchedule } from '../../lib/formats/schedule.ts';
import { isRecord } from '../../lib/kube/json.ts';

export interface TriggerFunctionProps extends lambda.FunctionProps {
  readonly triggers: readonly Trigger[];
  /** Lambda tries a failed event twice more, then puts it here, where the controller's alarm sees it. */
  readonly deadLetterQueue: IQueue;
}

/** A controller's EventBridge rules, and the function that maps their events to keys. No event enters a lane. */
export class TriggerFunction extends Construct {
  readonly function: lambda.Function;

  constructor(scope: Construct, id: string, { triggers, ...props }: TriggerFunctionProps) {
    super(scope, id);
    this.function = new lambda.Function(this, 'Function', {
      ...props,
      description: `${props.description}: triggers`,
      environment: { ...props.environment, OUTBOARD_FUNCTION: 'triggers' },
    });
    for (const [index, trigger] of triggers.entries()) {
      check(trigger);
      const inputTemplate = `{"trigger":${index},"event":<aws.events.event.json>}`;
      const rule = new CfnRule(this, `Rule${index}`, {
        scheduleExpression: trigger.schedule,
        eventPattern: trigger.pattern,
        eventBusName: trigger.pattern && trigger.eventBus,
        targets: [{ id: 'map', arn: this.function.functionArn, inputTransformer: { inputTemplate } }],
      });
      this.function.addPermission(`Rule${index}`, {
        principal: new ServicePrincipal('events.amazonaws.com'),
        sourceArn: rule.attrArn,
      });
    }
  }
}

function check({ schedule, pattern }: Trigger): void {
  if (!schedule === !pattern) throw new Error('a trigger needs either a schedule or a pattern');
  if (schedule) parseSchedule(schedule);
  else checkPattern(pattern, 'pattern');
}

function checkPattern(pattern: unknown, path: string): void {
  if (Array.isArray(pattern) && pattern.length > 0) return;
  if (!isRecord(pattern) || Object.keys(pattern).length === 0)
    throw new Error(`a trigger's ${path} must list what it matches, as in { source: ['aws.ecr'] }`);
  for (const [field, inner] of Object.entries(pattern)) checkPattern(inner, `${path}.${field}`);
}
