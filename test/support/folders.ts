import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { ensureTools } from '../../lib/toolchain/tools.js';
import { run } from './run.ts';

const TOOL_SETS = { helm: 'render', kubectl: 'render', oras: 'oras', flux: 'flux' };

/** Writes files into a folder. Anything but text and bytes is written as JSON. */
export function writeFiles(folder: string, files: Record<string, unknown>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, path), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

export const newFolder = (parent: string, files = {}) =>
  writeFiles(mkdtempSync(join(parent, 'files-')), files);

/** Runs the real helm, kubectl, oras or flux, which must succeed. */
export async function tool(cwd: string, name: keyof typeof TOOL_SETS, ...args: string[]) {
  const program = join(await ensureTools(TOOL_SETS[name]), name);
  const result = await run(program, args, { cwd, env: { KUBECONFIG: join(cwd, 'none') } });
  expect(result.code, result.stderr).toBe(0);
  return result;
}
