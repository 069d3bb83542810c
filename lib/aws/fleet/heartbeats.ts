import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Log } from '../../controller/context.ts';
import { unregisterKinds } from '../../controller/run/watch-list.ts';
import { TROUBLE_MESSAGE, troublesOf } from '../../formats/heartbeat-item.ts';
import type { Heartbeat } from '../../formats/message.ts';
import { Client } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import type { ClusterDirectory } from '../../runtime/clusters/connections.ts';
import { METRICS } from '../../runtime/running/metrics.ts';
import { recordHeartbeat } from './heartbeat-table.ts';

export interface HeartbeatParts {
  controller: string;
  clusters: ClusterDirectory;
  dynamo: DynamoDBClient;
  table: string;
  /** Of what the stack wants installed in each cluster. */
  digest: string | undefined;
  log: Log;
  /** Counts one, with these dimensions beside the stack. */
  count(metric: string, dimensions: Record<string, string>): void;
}

const UNREGISTER_LIMIT_MS = 2_000;

/** Records a heartbeat, reports what it says is wrong, and drops the run-time kinds that it says nothing uses. */
export async function receiveHeartbeat(
  { cluster, digest, unwatched = [], unused = [] }: Heartbeat,
  sentAt: number,
  parts: HeartbeatParts,
): Promise<void> {
  const { controller, clusters, dynamo, table, log, count } = parts;
  const member = await clusters.roster.find(cluster);
  if (member === 'left') return;
  if (!member) return log.warn('a heartbeat came from an unknown cluster', { cluster });
  // Each value of a dimension is billed, so joined clusters have none. The keeper counts the silent ones.
  if (!member.isJoined) count(METRICS.heartbeat, { Cluster: cluster });
  const beat = { sentAt, digest, unwatched };
  await recordHeartbeat(dynamo, table, { controller, cluster }, beat);

  const troubles = troublesOf(beat, parts.digest, Date.now());
  // It waited in a paused queue, so it says nothing of the present.
  if (troubles.includes('silent')) return;
  if (troubles.includes('blind')) count(METRICS.blindHeartbeat, {});
  if (troubles.length > 0)
    log.warn(TROUBLE_MESSAGE, { cluster, trouble: troubles.join(', '), unwatched: unwatched.join(', ') });

  if (unused.length === 0) return;
  try {
    const signal = AbortSignal.timeout(UNREGISTER_LIMIT_MS);
    await unregisterKinds(new Client(await clusters.home(cluster), { signal }), controller, unused);
    log.info('unregistered kinds that nothing uses', { cluster, kinds: unused });
  } catch (error) {
    // A later heartbeat names them again.
    log.warn('could not unregister kinds that nothing uses', { cluster, error: messageOf(error) });
  }
}
