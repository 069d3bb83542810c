import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { PACKAGE_ROOT } from './package-root.js';

/**
 * The launcher of the copy of Outboard that the project in this folder depends on, if that is not this copy.
 * A project's CDK app and bundles load its own copy, so the commands must come from there too.
 * @param {string} folder
 * @returns {string | undefined}
 */
export function projectLauncher(folder) {
  const manifest = join(folder, 'package.json');
  if (!existsSync(manifest)) return undefined;
  const { dependencies, devDependencies } = JSON.parse(readFileSync(manifest, 'utf8'));
  if (!dependencies?.outboard && !devDependencies?.outboard) return undefined;

  const root = (createRequire(manifest).resolve.paths('outboard') ?? [])
    .map((modules) => join(modules, 'outboard'))
    .find((candidate) => existsSync(join(candidate, 'bin/outboard.js')));
  if (!root)
    throw new Error('this project depends on Outboard, which is not installed here; run "npm install"');
  return realpathSync(root) === realpathSync(PACKAGE_ROOT) ? undefined : join(root, 'bin/outboard.js');
}
