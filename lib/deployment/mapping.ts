import {
  GetEventSourceMappingCommand,
  LambdaClient,
  UpdateEventSourceMappingCommand,
} from '@aws-sdk/client-lambda';
import { pollUntil } from '../io/poll.ts';
import { Progress } from '../io/progress.ts';
import type { Deployment } from './deployment.ts';

const SETTLE_LIMIT_MS = 5 * 60_000;

/** `Enabled`, `Disabled`, or a state on the way to one of them. */
export async function mappingState(deployment: Deployment, controller: string): Promise<string> {
  const command = new GetEventSourceMappingCommand({ UUID: deployment.controller(controller).mappingId });
  return (await new LambdaClient(deployment.aws).send(command)).State ?? 'Unknown';
}

/**
 * Turns a controller's event source mapping on or off, and says whether that was a change.
 * Setting the function's concurrency to zero would not do: throttled messages count as received and are redriven.
 */
export async function setPolling(
  deployment: Deployment,
  controller: string,
  Enabled: boolean,
): Promise<boolean> {
  const wanted = Enabled ? 'Enabled' : 'Disabled';
  const progress = new Progress();
  const untilState = (...states: string[]): Promise<string> =>
    pollUntil(
      `the event source mapping is ${states.join(' or ')}`,
      async () => {
        const state = await mappingState(deployment, controller);
        if (states.includes(state)) return state;
        progress.show(`The event source mapping is ${state}`);
      },
      { everyMs: 1_000, forMs: SETTLE_LIMIT_MS },
    );

  try {
    // Lambda refuses to update a mapping that is changing.
    if ((await untilState('Enabled', 'Disabled')) === wanted) return false;
    const UUID = deployment.controller(controller).mappingId;
    await new LambdaClient(deployment.aws).send(new UpdateEventSourceMappingCommand({ UUID, Enabled }));
    await untilState(wanted);
    return true;
  } finally {
    progress.clear();
  }
}
