// This folder is JavaScript because it runs before Node 24, which reads TypeScript, is installed.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { IS_CHECKOUT, PACKAGE_ROOT } from './package-root.js';
import { projectLauncher } from './project.js';
import { ensureTools, runWithProgress } from './tools.js';

const SOURCE_CONDITION = '--conditions=outboard-source';

/**
 * Installs what is missing, then hands the command line over to Node 24.
 * @param {string[]} args
 * @returns {Promise<void>}
 */
export async function launch(args) {
  const projectsOwn = args[0] === 'init' ? undefined : projectLauncher(process.cwd());
  if (projectsOwn) {
    // An installed copy has no source to resolve to.
    const NODE_OPTIONS = process.env.NODE_OPTIONS?.replace(SOURCE_CONDITION, '');
    return handOver(process.execPath, [projectsOwn, ...args], { ...process.env, NODE_OPTIONS });
  }

  const isRecent = Number.parseInt(process.versions.node, 10) >= 24;
  const node = isRecent ? process.execPath : join(await ensureTools('node'), 'node');
  const env = { ...process.env };
  env.PATH = [dirname(node), join(PACKAGE_ROOT, 'node_modules', '.bin'), env.PATH].join(delimiter);

  if (IS_CHECKOUT) {
    await ensureDependencies(env);
    // Stripping types anew would take a third of each command's time.
    env.NODE_COMPILE_CACHE ??= join(PACKAGE_ROOT, 'node_modules', '.cache', 'compiled');
    if (!env.NODE_OPTIONS?.includes(SOURCE_CONDITION)) {
      env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} ${SOURCE_CONDITION}`.trim();
    }
  }

  const [command, program, ...rest] = args;
  if (command === 'exec' && program && !program.startsWith('-')) return handOver(program, rest, env);
  const main = join(PACKAGE_ROOT, IS_CHECKOUT ? 'lib/cli/main.ts' : 'dist/lib/cli/main.js');
  const follower = new URL('./follow-launcher.js', import.meta.url).href;
  return handOver(node, ['--import', follower, main, ...args], env);
}

/**
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
async function ensureDependencies(env) {
  const lockfile = readFileSync(join(PACKAGE_ROOT, 'package-lock.json'));
  // Written last, so an interrupted install is done again, as is one from another lockfile.
  const stamp = join(PACKAGE_ROOT, 'node_modules', '.installed-lock.json');
  if (existsSync(stamp) && readFileSync(stamp).equals(lockfile)) return;
  await runWithProgress('Installing npm dependencies', 'npm', ['ci', '--include=dev'], {
    cwd: PACKAGE_ROOT,
    env,
  });
  writeFileSync(stamp, lockfile);
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
function handOver(program, args, env) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { stdio: 'inherit', env });
    for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
      process.on(signal, () => child.kill(signal));
    }
    child.on('error', (error) => reject(new Error(`cannot run ${program}: ${error.message}`)));
    child.on('exit', (code, signal) => {
      process.exitCode = code ?? 128 + (signal ? constants.signals[signal] : 0);
      resolve();
    });
  });
}
