/** What a watch reported of an object that still exists. */
export const WRITE_CHANGES = [
  'created',
  'spec',
  'labels',
  'annotations',
  'owners',
  'finalizers',
  'status',
  /** Anything else, in a kind with no generation to tell its spec from its status. */
  'content',
] as const;

export const CHANGES = [
  ...WRITE_CHANGES,
  'deleting',
  'deleted',
  /** The forwarder began to watch the kind. */
  'list',
  /** It lost its place, and listed the kind again. */
  'relist',
  'resync',
] as const;

export type Change = (typeof CHANGES)[number];

/** One change behind an event. A cause that concerns a whole kind, such as a resync, names no object. */
export interface Cause {
  /** With its group: `Deployment.apps`. */
  kind: string;
  /** The sort of change. A write that changed several things has the first of them in `CHANGES`. */
  change: Change;
  /** Only if the object is not in the key's cluster. */
  cluster?: string;
  namespace?: string;
  name?: string;
  uid?: string;
  resourceVersion?: string;
  /** Inferred from `managedFields`, so it can be absent or, after the removal of a field, wrong. */
  manager?: string;
}

/** A `trigger` is a schedule or an AWS event. */
export const SOURCES = ['webhook', 'command', 'trigger'] as const;

export type Source = (typeof SOURCES)[number];

/** Why a message was sent. A timer has no causes, nor has an event from a forwarder of the first release. */
export interface Origin {
  causes?: Cause[];
  /** "And more": the message also stands for something that `causes` does not show. */
  more?: true;
  /** Who sent an event, if not the forwarder. */
  source?: Source;
  /** The run is to log each of its requests, and its debug lines. */
  trace?: true;
}

export const MAX_CAUSES = 8;

/** The origin of one message that takes the place of several. It never hides that something was left out. */
export function mergeOrigins(origins: readonly Origin[]): Origin {
  const causes: Cause[] = [];
  let more = false;
  for (const origin of origins) {
    more ||= origin.more === true || !origin.causes?.length;
    for (const cause of origin.causes ?? []) {
      if (causes.some((known) => isSame(known, cause))) continue;
      if (causes.length < MAX_CAUSES) {
        causes.push(cause);
        continue;
      }
      more = true;
      // A user's edit stays in sight among a controller's many writes.
      if (!causes.some(({ manager }) => manager === cause.manager)) causes[MAX_CAUSES - 1] = cause;
    }
  }
  const source = origins.find((origin) => origin.source)?.source;
  const trace = origins.some((origin) => origin.trace);
  return {
    ...(causes.length > 0 && { causes, ...(more && { more }) }),
    ...(source && { source }),
    ...(trace && { trace }),
  };
}

function isSame(a: Cause, b: Cause): boolean {
  return (
    a.kind === b.kind &&
    a.change === b.change &&
    a.uid === b.uid &&
    a.resourceVersion === b.resourceVersion &&
    a.name === b.name
  );
}
