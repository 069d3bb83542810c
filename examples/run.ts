// `npm run example -- NAME` plays examples/NAME/play.ts on a local runtime of its own.

import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pollUntil } from '../lib/io/poll.ts';
import { messageOf } from '../lib/kube/errors.ts';
import { LocalRuntime } from '../lib/local/runtime.ts';
import type { Play, Stage } from './play.ts';

const STEP_LIMIT_MS = 180_000;

const names = readdirSync(import.meta.dirname).filter((folder) =>
  existsSync(join(import.meta.dirname, folder, 'play.ts')),
);
const [name = ''] = process.argv.slice(2);
if (!names.includes(name)) {
  console.error(`Usage: npm run example -- NAME, where NAME is one of: ${names.join(', ')}`);
  process.exit(2);
}

const directory = mkdtempSync(join(tmpdir(), 'outboard-example-'));
let runtime: LocalRuntime | undefined;

const stage: Stage = {
  directory,
  async start({ controllers, spare, clusters }) {
    const context = { 'outboard:controllers': controllers };
    runtime = new LocalRuntime({
      directory,
      projectDirectory: directory,
      clusters,
      spare,
      context,
      onProgress: console.log,
    });
    await runtime.start();
    return runtime;
  },
  async until(what, probe) {
    const value = await pollUntil(what, probe, { everyMs: 100, forMs: STEP_LIMIT_MS });
    console.log(`ok: ${what}`);
    return value;
  },
};

try {
  const play: Play = (await import(`./${name}/play.ts`)).default;
  await play(stage);
} catch (error) {
  console.error(`failed: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await runtime?.stop();
  rmSync(directory, { recursive: true, force: true });
}
process.exit();
