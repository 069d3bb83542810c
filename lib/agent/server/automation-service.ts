import type { AutomationServiceDefinition, UpStream } from '../../../proto/index.ts';
import type { Project } from '../automation/project.ts';
import { runUpdate } from '../automation/update.ts';
import { AgentError } from '../errors.ts';
import type { UpdateOptions, UpdateType } from '../work.ts';
import type { Call, Handlers } from './rpc.ts';
import type { Turn } from './turn.ts';

/** The Pulumi Kubernetes Operator's service, in which an update lives as long as its stream. */
export function automationService(
  project: Project,
  turn: Turn,
  initialStack: string | undefined,
): Handlers<AutomationServiceDefinition> {
  let selected = initialStack;
  const stack = async (signal: AbortSignal): Promise<string> => {
    const name = selected ?? (await project.currentStack(signal));
    if (!name) throw new AgentError('FAILED_PRECONDITION', 'no stack is selected');
    return name;
  };
  const stream =
    (type: UpdateType) =>
    async (options: UpdateOptions, call: Call<UpStream>): Promise<UpStream> => {
      const work = { type, stack: await stack(call.signal), options };
      const result = await turn.take(call.signal, (signal) =>
        runUpdate(project, work, signal, (event) => call.send({ event })),
      );
      if (options.remove && selected === work.stack) selected = undefined;
      return { result };
    };

  return {
    whoAmI: (_request, { signal }) => project.whoAmI(signal),
    pulumiVersion: async (_request, { signal }) => ({ version: await project.version(signal) }),
    async install(_request, call) {
      await turn.take(call.signal, (signal) => project.install(signal));
      return {};
    },
    async selectStack(request, { signal }) {
      await project.selectStack(request, signal);
      selected = request.stackName;
      return { summary: await project.summary(request.stackName, signal) };
    },
    info: async (_request, { signal }) => ({ summary: await project.summary(await stack(signal), signal) }),
    async setAllConfig({ config }, { signal }) {
      await project.setConfig(await stack(signal), config, signal);
      return {};
    },
    async addEnvironments({ environment }, { signal }) {
      await project.addEnvironments(await stack(signal), environment, signal);
      return {};
    },
    preview: stream('preview'),
    up: stream('up'),
    refresh: stream('refresh'),
    destroy: stream('destroy'),
  };
}
