import { GetEventSourceMappingCommand, UpdateEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { pollUntil } from '../io/poll.ts';
import { Progress } from '../io/progress.ts';
import { lambdaOf } from './control-plane.ts';
import type { Deployment } from './deployment.ts';

const SETTLE_LIMIT_MS = 5 * 60_000;

/** As when a controller was paused before its stack gained the backlog. */
export const PARTLY_PAUSED = 'Partly disabled';

/** The state of a controller's lanes: `Enabled`, `Disabled`, one on the way to those, or `PARTLY_PAUSED`. */
export async function mappingState(deployment: Deployment, controller: string): Promise<string> {
  const states = new Set(
    await Promise.all(mappingsOf(deployment, controller).map((id) => stateOf(deployment, id))),
  );
  const changing = states.values().find((state) => state !== 'Enabled' && state !== 'Disabled');
  return changing ?? (states.size > 1 ? PARTLY_PAUSED : states.has('Enabled') ? 'Enabled' : 'Disabled');
}

/**
 * Turns the event source mappings of a controller's lanes on or off, and says whether that was a change.
 * Setting the function's concurrency to zero would not do: throttled messages count as received and are redriven.
 */
export async function setPolling(
  deployment: Deployment,
  controller: string,
  enabled: boolean,
): Promise<boolean> {
  const changes = mappingsOf(deployment, controller).map((id) => setMapping(deployment, id, enabled));
  return (await Promise.all(changes)).includes(true);
}

function mappingsOf(deployment: Deployment, controller: string): string[] {
  const { mappingId, backlogMappingId } = deployment.controller(controller);
  return backlogMappingId ? [mappingId, backlogMappingId] : [mappingId];
}

async function stateOf({ aws }: Deployment, UUID: string): Promise<string> {
  return (await lambdaOf(aws).send(new GetEventSourceMappingCommand({ UUID }))).State ?? 'Unknown';
}

async function setMapping(deployment: Deployment, UUID: string, Enabled: boolean): Promise<boolean> {
  const wanted = Enabled ? 'Enabled' : 'Disabled';
  const progress = new Progress();
  const untilState = (...states: string[]): Promise<string> =>
    pollUntil(
      `the event source mapping is ${states.join(' or ')}`,
      async () => {
        const state = await stateOf(deployment, UUID);
        if (states.includes(state)) return state;
        progress.show(`The event source mapping is ${state}`);
      },
      { everyMs: 1_000, forMs: SETTLE_LIMIT_MS },
    );

  try {
    // Lambda refuses to update a mapping that is changing.
    if ((await untilState('Enabled', 'Disabled')) === wanted) return false;
    await lambdaOf(deployment.aws).send(new UpdateEventSourceMappingCommand({ UUID, Enabled }));
    await untilState(wanted);
    return true;
  } finally {
    progress.clear();
  }
}
