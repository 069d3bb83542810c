// Node refuses to strip types under node_modules, so an installed package runs from dist.
// Plain JavaScript, because npm runs this under whichever Node the user has.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { TSC } from './compiler.js';

const [outDir = 'dist'] = process.argv.slice(2);
rmSync(outDir, { recursive: true, force: true });
execFileSync(process.execPath, [TSC, '-p', 'tsconfig.build.json', '--outDir', outDir], { stdio: 'inherit' });

// tsc leaves `.ts` in some dynamic imports, whatever rewriteRelativeImportExtensions says.
for (const file of readdirSync(outDir, { recursive: true, encoding: 'utf8' })) {
  if (!file.endsWith('.js')) continue;
  const code = readFileSync(`${outDir}/${file}`, 'utf8');
  writeFileSync(`${outDir}/${file}`, code.replace(/(\bimport\(\s*['"]\.[^'"]*)\.ts(?=['"])/g, '$1.js'));
}

for (const folder of ['cdk', 'functions', 'lib']) {
  cpSync(folder, `${outDir}/${folder}`, {
    recursive: true,
    filter: (path) => statSync(path).isDirectory() || !/\.[jt]s$/.test(path),
  });
}
