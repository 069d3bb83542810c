import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { load } from 'js-yaml';
import type {
  ConfigItem,
  ProjectInfo,
  SelectStackRequest,
  StackSummary,
  WhoAmIResult,
} from '../../../proto/index.ts';
import { messageOf } from '../../kube/errors.ts';
import { AgentError } from '../errors.ts';
import { type CliOptions, PulumiCli } from './cli.ts';
import { configCommand } from './config.ts';

interface ListedStack {
  name: string;
  current: boolean;
  lastUpdate?: string;
  updateInProgress?: boolean;
  resourceCount?: number;
  url?: string;
}

const PROJECT_FILES = ['Pulumi.yaml', 'Pulumi.yml', 'Pulumi.json'];

/** A Pulumi project folder. Each command names its stack, so none depends on what another selected. */
export class Project {
  readonly cli: PulumiCli;
  readonly info: ProjectInfo;

  constructor(options: CliOptions) {
    const file = PROJECT_FILES.map((name) => join(options.directory, name)).find((path) => existsSync(path));
    if (!file) throw new Error(`there is no Pulumi.yaml in ${options.directory}; check the source's dir`);
    this.info = readProjectInfo(file);
    this.cli = new PulumiCli({ ...options, directory: realpathSync(dirname(file)) });
  }

  async version(signal: AbortSignal): Promise<string> {
    return (await this.cli.run(['version'], { signal })).stdout.trim().replace(/^v/, '');
  }

  async whoAmI(signal: AbortSignal): Promise<WhoAmIResult> {
    const {
      user = '',
      organizations,
      url = '',
    } = await this.cli.json<Partial<WhoAmIResult>>(['whoami'], { signal });
    return { user, organizations: organizations ?? [], url };
  }

  async install(signal?: AbortSignal): Promise<void> {
    await this.cli.run(['install'], { signal, echo: true }).catch((error) => {
      throw new AgentError('ABORTED', messageOf(error));
    });
  }

  async selectStack(
    { stackName, create, secretsProvider }: SelectStackRequest,
    signal?: AbortSignal,
  ): Promise<void> {
    if (!stackName) throw new AgentError('INVALID_ARGUMENT', 'the stack name is empty');
    try {
      await this.cli.run(['stack', 'select', `--stack=${stackName}`], { signal });
    } catch (error) {
      if (!/no stack named .* found/.test(messageOf(error))) throw error;
      if (!create) throw new AgentError('NOT_FOUND', `stack "${stackName}" does not exist`);
      const provider = secretsProvider ? [`--secrets-provider=${secretsProvider}`] : [];
      await this.cli.run(['stack', 'init', `--stack=${stackName}`, ...provider], { signal });
    }
  }

  /** The stack that the CLI has selected, as an init container or the image may have done. */
  async currentStack(signal: AbortSignal): Promise<string | undefined> {
    const stacks = await this.cli.json<ListedStack[]>(['stack', 'ls'], { signal });
    return stacks.find(({ current }) => current)?.name;
  }

  async summary(stack: string, signal: AbortSignal): Promise<StackSummary> {
    const stacks = await this.cli.json<ListedStack[]>(['stack', 'ls'], { signal });
    // The list shortens qualified names.
    const found = stacks.find(({ name }) => name === stack) ?? stacks.find(({ current }) => current);
    return {
      name: found?.name ?? stack,
      lastUpdate: found?.lastUpdate ? new Date(found.lastUpdate) : undefined,
      updateInProgress: found?.updateInProgress ?? false,
      resourceCount: found?.resourceCount,
      url: found?.url,
    };
  }

  async setConfig(stack: string, items: ConfigItem[], signal: AbortSignal): Promise<void> {
    if (items.length === 0) return;
    const { args, secrets } = await configCommand(this.info.name, items);
    await this.cli.run([...args, `--stack=${stack}`], { signal, secrets });
  }

  async addEnvironments(stack: string, environments: string[], signal: AbortSignal): Promise<void> {
    if (environments.length === 0) return;
    await this.cli.run(['config', 'env', 'add', '--yes', `--stack=${stack}`, '--', ...environments], {
      signal,
    });
  }
}

function readProjectInfo(file: string): ProjectInfo {
  let project: { name?: unknown; runtime?: string | { name?: unknown } } | undefined;
  try {
    project = load(readFileSync(file, 'utf8')) as typeof project;
  } catch (error) {
    throw new Error(`cannot read ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  const runtime = typeof project?.runtime === 'object' ? project.runtime?.name : project?.runtime;
  if (typeof project?.name !== 'string' || typeof runtime !== 'string') {
    throw new Error(`${file} needs a name and a runtime`);
  }
  return { name: project.name, runtime };
}
