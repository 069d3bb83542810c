// Checks the source, the type tests of the author's API, and a project written against the release.
import { spawnSync } from 'node:child_process';
import { TSC } from './compiler.js';

for (const project of ['.', 'test/types', 'test/released/project']) {
  const { status } = spawnSync(process.execPath, [TSC, '--project', project], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
