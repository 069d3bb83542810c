import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bundleFunction } from '../../../cdk/compute/bundle.ts';

/** What synth leaves beside each controller's bundle, so that it can be made again without the CDK. */
export interface Recipe {
  controller: string;
  source: string;
  external?: string[];
}

export function readRecipes(assembly: string): Recipe[] {
  const files = readdirSync(assembly).filter((file) => /^bundle\..*\.json$/.test(file));
  return files.map((file) => JSON.parse(readFileSync(join(assembly, file), 'utf8')));
}

/** The files that went into a bundle, less installed packages. */
export function sourcesOf(bundle: string): Set<string> {
  const maps = readdirSync(bundle).filter((file) => file.endsWith('.mjs.map'));
  const sources = maps.flatMap(
    (file): string[] => JSON.parse(readFileSync(join(bundle, file), 'utf8')).sources,
  );
  return new Set(
    sources.map((source) => resolve(bundle, source)).filter((path) => !path.includes('/node_modules/')),
  );
}

/** Bundles a controller into `outdir`, with whatever else synth had put beside its `previous` bundle. */
export function rebundle({ source, external }: Recipe, previous: string, outdir: string): void {
  bundleFunction(source, outdir, external);
  cpSync(previous, outdir, { recursive: true, force: false, verbatimSymlinks: true });
}
