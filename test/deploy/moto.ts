import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { Processes } from '../../lib/local/processes.ts';
import { startMoto } from './start-moto.ts';

/** moto, a stand-in for AWS, on loopback for the tests of a file. */
export function useMoto() {
  const directory = mkdtempSync(join(tmpdir(), 'outboard-moto-'));
  const processes = new Processes(directory);
  const moto = { directory, processes, tools: '', endpoint: '', env: {} as Record<string, string> };

  beforeAll(async () => {
    Object.assign(moto, await startMoto(processes, directory));
  });
  afterAll(async () => {
    await processes.stop();
    rmSync(directory, { recursive: true, force: true });
  });
  return moto;
}
