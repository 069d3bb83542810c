// Writes code for the user: a new project from `templates`, and typed kinds from CRDs.

import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { create as createTar } from 'tar';
import { IS_CHECKOUT, PACKAGE_ROOT } from '../toolchain/package-root.js';
import { runWithProgress } from '../toolchain/tools.js';

interface PackageJson {
  version: string;
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

const TEMPLATES = fileURLToPath(new URL('./templates', import.meta.url));

/** Writes a new project. It depends on a packed copy of this very package, as the name on npm is someone else's. */
export async function scaffold(directory: string): Promise<void> {
  if (
    existsSync(directory) &&
    !(statSync(directory).isDirectory() && readdirSync(directory).every((file) => file === '.git'))
  ) {
    throw new Error(`${directory} exists and is not an empty folder; choose another`);
  }
  const own: PackageJson = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
  const tarball = `vendor/outboard-${own.version}.tgz`;
  await pack(join(directory, tarball));

  // The suffix keeps the templates from this package's compiler, and npm drops any file named .gitignore.
  for (const template of readdirSync(TEMPLATES, { recursive: true, encoding: 'utf8' }).filter((file) =>
    file.endsWith('.txt'),
  )) {
    cpSync(join(TEMPLATES, template), join(directory, template.replace(/\.txt$/, '').replace(/^dot-/, '.')));
  }
  const versionsOf = (...names: string[]): Record<string, string | undefined> =>
    Object.fromEntries(names.map((name) => [name, own.dependencies[name] ?? own.devDependencies[name]]));
  const project = {
    name:
      basename(directory)
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .replace(/^-|-$/g, '') || 'controllers',
    private: true,
    type: 'module',
    scripts: {
      start: 'outboard demo --apply sample.yaml',
      test: 'tsc && outboard exec node --test "test/**/*.test.ts"',
    },
    dependencies: { ...versionsOf('aws-cdk-lib', 'constructs'), outboard: `file:${tarball}` },
    devDependencies: versionsOf('@types/node', 'aws-cdk', 'typescript'),
  };
  writeFileSync(join(directory, 'package.json'), `${JSON.stringify(project, null, 2)}\n`);
}

async function pack(file: string): Promise<void> {
  const staging = mkdtempSync(join(tmpdir(), 'outboard-pack-'));
  try {
    const root = join(staging, 'package');
    for (const entry of [
      'package.json',
      'README.md',
      'LICENSE',
      'bin',
      'proto',
      ...(IS_CHECKOUT ? [] : ['dist']),
    ]) {
      const filter = (path: string): boolean =>
        entry !== 'proto' || statSync(path).isDirectory() || path.endsWith('.proto');
      if (existsSync(join(PACKAGE_ROOT, entry)))
        cpSync(join(PACKAGE_ROOT, entry), join(root, entry), { recursive: true, filter });
    }
    // A checkout's own dist may be older than its source.
    if (IS_CHECKOUT)
      await runWithProgress('Building Outboard', process.execPath, ['scripts/build.js', join(root, 'dist')], {
        cwd: PACKAGE_ROOT,
      });
    mkdirSync(dirname(file), { recursive: true });
    await createTar({ file, cwd: staging, gzip: true, portable: true }, ['package']);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
