import { mkdir, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LocalWorkspace, PulumiCommand } from '@pulumi/pulumi/automation/index.js';
import { setting } from '../environment.ts';
import type { PulumiControllerOptions } from '../options.ts';

let command: PulumiCommand | undefined;

/** Makes an empty folder a Pulumi project that uses only what was packaged with the function. */
export async function createWorkspace(
  workDir: string,
  project: string,
  runtimeOptions: PulumiControllerOptions['runtimeOptions'],
): Promise<LocalWorkspace> {
  const root = setting('root');
  const pulumiHome = join(workDir, 'home');
  // Pulumi writes to its home, and the packaged folder is read-only.
  await mkdir(pulumiHome);
  await symlink(join(root, 'plugins'), join(pulumiHome, 'plugins'));
  // A dynamic provider resolves its imports from the project's folder.
  await symlink(
    join(process.env.LAMBDA_TASK_ROOT ?? process.cwd(), 'node_modules'),
    join(workDir, 'node_modules'),
  );
  command ??= await PulumiCommand.get({ root });

  // For an inline program the CLI replaces the project's runtime, and would pass providers none of its options.
  const runtimeVariables = Object.entries(runtimeOptions ?? {}).map(([name, value]) => [
    `PULUMI_RUNTIME_${name.toUpperCase()}`,
    `${value}`,
  ]);
  return LocalWorkspace.create({
    workDir,
    pulumiHome,
    pulumiCommand: command,
    secretsProvider: setting('secretsProvider'),
    projectSettings: {
      name: project,
      runtime: runtimeOptions ? { name: 'nodejs', options: runtimeOptions } : 'nodejs',
      backend: { url: setting('backend') },
    },
    envVars: {
      ...Object.fromEntries(runtimeVariables),
      PULUMI_SKIP_UPDATE_CHECK: 'true',
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
      // The bucket's versions are the backups.
      PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS: 'true',
      NODE_COMPILE_CACHE: join(tmpdir(), 'node-compile-cache'),
    },
  });
}
