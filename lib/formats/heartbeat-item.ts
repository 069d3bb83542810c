/** The newest heartbeat of a cluster that one controller has received. */
export interface HeartbeatItem {
  /** Epoch milliseconds. */
  sentAt: number;
  /** Of what is installed in the cluster. A forwarder of the first release sends none. */
  digest?: string;
  /** The kinds whose watches are failing. */
  unwatched: string[];
}

/** A forwarder beats once a minute, and the beats that a paused controller gets do not arrive. */
export const SILENCE_MS = 3.5 * 60_000;

/** `silent`: no recent heartbeat. `blind`: a kind is not watched. `behind`: it has not got the last deploy. */
export type Trouble = 'silent' | 'blind' | 'behind';

/** What is wrong with a cluster's forwarder, the worst first. A stack of the first release has no digest. */
export function troublesOf(
  beat: HeartbeatItem | undefined,
  digest: string | undefined,
  now: number,
): Trouble[] {
  if (!beat) return ['silent'];
  const troubles: Trouble[] = [];
  if (now - beat.sentAt >= SILENCE_MS) troubles.push('silent');
  if (beat.unwatched.length > 0) troubles.push('blind');
  if (digest && beat.digest !== digest) troubles.push('behind');
  return troubles;
}

/** The log message behind the dashboard's list of clusters. */
export const TROUBLE_MESSAGE = 'a cluster needs attention';
