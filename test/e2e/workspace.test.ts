import { describe, test } from 'vitest';
import play from '../../examples/workspace/play.ts';
import { useRuntime } from '../support/runtime.ts';
import { until } from '../support/until.ts';
import { accessScenarios } from './workspace/access.ts';
import { badWorkspaceScenarios } from './workspace/bad-workspaces.ts';
import { interruptionScenarios } from './workspace/interruptions.ts';
import { lifecycleScenarios } from './workspace/lifecycle.ts';
import { updateScenarios } from './workspace/updates.ts';

const runtime = useRuntime({
  controllers: ['workspace', 'update'].map((controller) => ({
    controller,
    concurrency: 3,
    timeoutSeconds: 120,
    backoff: { maxSeconds: 2 },
  })),
});

describe.concurrent('Pulumi workspaces', { timeout: 400_000 }, () => {
  lifecycleScenarios(runtime);
  updateScenarios(runtime);
  interruptionScenarios(runtime);
  accessScenarios(runtime);
  badWorkspaceScenarios(runtime);

  // The only Workspace here with the real pip, and with the PATH that a user's pod gets.
  test('the example plays with no set-up', () =>
    play({
      directory: runtime.directory,
      start: async () => runtime,
      until: (what, probe) => until(what, probe, 150_000),
    }));
});
