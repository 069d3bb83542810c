import { copyFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Platform } from 'aws-cdk-lib/aws-ecr-assets';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { PulumiController } from '../../lib/pulumi/options.ts';
import type { FunctionPlan } from '../compute/controller-function.ts';
import { type Architecture, commonArchitecture } from './architecture.ts';
import { type Binaries, findBinaries, isForThisMachine } from './binaries.ts';
import { bytesIn, filesIn, place } from './files.ts';
import { copyPackages } from './packages.ts';

/** Where a layer or the image puts `bin/pulumi` and `plugins`. */
export const PULUMI_ROOT = '/opt/pulumi';

/** Lambda's limit for a function and its layers, unzipped. */
const MAX_ZIP_BYTES = 250 * 2 ** 20;
/** Lambda's 10 GB for an image, less room for the base image. */
const MAX_IMAGE_BYTES = 9 * 2 ** 30;

const DOCKERFILE = [
  'FROM public.ecr.aws/lambda/nodejs:24',
  'COPY opt /opt',
  'COPY task /var/task',
  'CMD ["index.handler"]',
  '',
].join('\n');

/** Gets the SDK, the CLI and the plugins into the function: as a layer if they fit, or else as an image. */
export function packageFunction(scope: Construct, plan: FunctionPlan): Partial<lambda.FunctionProps> {
  const { plugins = {}, packages = [] } = (plan.controller as PulumiController).pulumi;
  const binaries = findBinaries(scope, plugins);
  // The SDK finds its own files at run time, and a dynamic provider runs outside the bundle.
  const external = ['@pulumi/pulumi', ...packages];
  const task = plan.bundle(external);
  const staging = `${task}.pulumi`;
  const opt = join(staging, 'opt');
  rmSync(staging, { recursive: true, force: true });
  copyPackages(external, [process.cwd(), import.meta.dirname], task);
  const architecture = isForThisMachine(scope) ? 'arm64' : architectureOfAll(binaries, task);
  layOut(binaries, join(opt, basename(PULUMI_ROOT)));

  const bytes = bytesIn(task) + bytesIn(opt);
  if (bytes <= MAX_ZIP_BYTES) return asLayer(scope, task, opt, architecture);
  if (bytes > MAX_IMAGE_BYTES)
    throw new Error(
      `its code and plugins take ${(bytes / 2 ** 30).toFixed(1)} GiB, too much for a Lambda image`,
    );
  renameSync(task, join(staging, 'task'));
  writeFileSync(join(staging, 'Dockerfile'), DOCKERFILE);
  return asImage(staging, architecture);
}

/** The function takes the architecture of its binaries, so the two cannot disagree. */
function architectureOfAll({ cli, plugins }: Binaries, task: string): Architecture {
  const pathsIn = (folder: string): string[] => filesIn(folder).map((file) => join(folder, file));
  const addons = pathsIn(task).filter((path) => path.endsWith('.node'));
  return commonArchitecture(cli, [...plugins.flatMap(pathsIn), ...addons]);
}

function layOut({ cli, plugins }: Binaries, root: string): void {
  place(cli, join(root, 'bin', 'pulumi'));
  copyFileSync(new URL('./dynamic-provider.js', import.meta.url), join(root, 'bin', 'dynamic-provider.mjs'));
  copyFileSync(
    new URL('./flush-compile-cache.cjs', import.meta.url),
    join(root, 'bin', 'flush-compile-cache.cjs'),
  );
  const launcher = '#!/bin/sh\nexec node "$(dirname "$0")/dynamic-provider.mjs" "$@"\n';
  writeFileSync(join(root, 'bin', 'pulumi-resource-pulumi-nodejs'), launcher, { mode: 0o755 });

  // A zip keeps no empty folder.
  mkdirSync(join(root, 'plugins'));
  writeFileSync(join(root, 'plugins', '.keep'), '');
  for (const plugin of plugins) {
    for (const file of filesIn(plugin))
      place(join(plugin, file), join(root, 'plugins', basename(plugin), file));
  }
}

function asLayer(
  scope: Construct,
  task: string,
  opt: string,
  built: Architecture,
): Partial<lambda.FunctionProps> {
  const architecture = built === 'x64' ? lambda.Architecture.X86_64 : lambda.Architecture.ARM_64;
  const layer = new lambda.LayerVersion(scope, 'Pulumi', {
    description: 'The Pulumi CLI and its plugins',
    code: lambda.Code.fromAsset(opt),
    compatibleArchitectures: [architecture],
  });
  return { architecture, code: lambda.Code.fromAsset(task), layers: [layer] };
}

function asImage(context: string, built: Architecture): Partial<lambda.FunctionProps> {
  const [architecture, platform] =
    built === 'x64'
      ? [lambda.Architecture.X86_64, Platform.LINUX_AMD64]
      : [lambda.Architecture.ARM_64, Platform.LINUX_ARM64];
  const code = lambda.Code.fromAssetImage(context, { platform });
  return { architecture, code, runtime: lambda.Runtime.FROM_IMAGE, handler: lambda.Handler.FROM_IMAGE };
}
