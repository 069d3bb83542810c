import { troublesOf } from '../../formats/heartbeat-item.ts';
import { SYSTEM_NAMESPACE } from '../../formats/watch-list.ts';
import { poll } from '../../io/poll.ts';
import { formatAge } from '../../io/text.ts';
import { readHeartbeats } from '../fleet/heartbeats.ts';
import { applyManifests, failed, ok, type Patient, type Verdict } from './finding.ts';

const FIRST_BEAT_WAIT_MS = 5_000;
const READ_LOG = `read "kubectl -n ${SYSTEM_NAMESPACE} logs deployment/outboard-forwarder"`;

/** Cluster to forwarder to queue: what the newest heartbeat says. */
export async function checkForwarder({ deployment }: Patient, { id }: { id: string }): Promise<Verdict> {
  const beat = await poll(async () => (await readHeartbeats(deployment, [id])).get(id), {
    everyMs: 500,
    forMs: FIRST_BEAT_WAIT_MS,
  });
  if (!beat) return failed('no heartbeat has ever arrived', `${applyManifests(id)}, then ${READ_LOG}`);

  const age = `the last heartbeat was sent ${formatAge(Date.now() - beat.sentAt)} ago`;
  switch (troublesOf(beat, undefined, Date.now())[0]) {
    case 'silent':
      return failed(
        age,
        `resume any paused controller; otherwise ${READ_LOG} and check the forwarder's AWS role`,
      );
    case 'blind':
      return failed(
        `it is not watching ${beat.unwatched.join(', ')}`,
        `${READ_LOG}; if a watch is forbidden, ${applyManifests(id)}`,
      );
    case 'behind':
      return failed('its forwarder, CRDs or RBAC are not those of the last deploy', applyManifests(id));
    default:
      return ok(age);
  }
}
