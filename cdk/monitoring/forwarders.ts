import { Duration, Stack } from 'aws-cdk-lib';
import { Alarm, type IWidget, LogQueryWidget, Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { TROUBLE_MESSAGE } from '../../lib/formats/heartbeat-item.ts';
import { KEEPER, KEEPER_METRICS } from '../../lib/formats/joined-cluster.ts';
import { METRIC_NAMESPACE, METRICS } from '../../lib/runtime/running/metrics.ts';
import type { ControllerFunction } from '../compute/controller-function.ts';

/** One alarm for every cluster. Its metric exists only while a forwarder is blind. */
export function blindForwarderAlarm(scope: Construct): Alarm {
  return new Alarm(scope, 'BlindForwarderAlarm', {
    alarmDescription:
      'A forwarder cannot watch a kind; "outboard clusters" says which. Runbook: "Blind forwarder" in Outboard\'s docs/fleet.md#alarms',
    metric: new Metric({
      namespace: METRIC_NAMESPACE,
      metricName: METRICS.blindHeartbeat,
      dimensionsMap: { service: 'outboard', Stack: Stack.of(scope).stackName },
      statistic: 'Sum',
      period: Duration.minutes(1),
    }),
    threshold: 1,
    // A beat that goes to a paused controller must not clear it.
    evaluationPeriods: 3,
    datapointsToAlarm: 1,
    treatMissingData: TreatMissingData.NOT_BREACHING,
  });
}

export function troubledClusters(controllers: readonly ControllerFunction[]): IWidget {
  return new LogQueryWidget({
    title: 'Clusters that were silent, blind or behind',
    logGroupNames: controllers.map(({ logGroup }) => logGroup.logGroupName),
    queryLines: [
      `filter message = '${TROUBLE_MESSAGE}'`,
      'stats latest(trouble) as lastTrouble, latest(unwatched) as notWatched, latest(timestamp) as lastReported by cluster',
      'limit 200',
    ],
    width: 24,
  });
}

/** Two alarms for any number of joined clusters, on what the keeper counts each minute. */
export function joinedClusterAlarms(keeper: ControllerFunction): Alarm[] {
  const alarm = (id: string, metricName: string, problem: string, entry: string): Alarm =>
    new Alarm(keeper, id, {
      alarmDescription: `${problem} Runbook: "${entry}" in Outboard's docs/fleet.md#alarms`,
      metric: new Metric({
        namespace: METRIC_NAMESPACE,
        metricName,
        dimensionsMap: { service: 'outboard', Stack: Stack.of(keeper).stackName, Controller: KEEPER },
        statistic: 'Maximum',
        period: Duration.minutes(5),
      }),
      threshold: 1,
      evaluationPeriods: 1,
      // A keeper that fails has the alarms of any controller.
      treatMissingData: TreatMissingData.NOT_BREACHING,
    });
  return [
    alarm(
      'SilentClustersAlarm',
      KEEPER_METRICS.silent,
      'A joined cluster sends no heartbeat; "outboard clusters" says which.',
      'Silent cluster',
    ),
    alarm(
      'StalledUpgradeAlarm',
      KEEPER_METRICS.stalled,
      'An upgraded cluster has not come back, and the rollout has stopped.',
      'Stalled upgrade',
    ),
  ];
}
