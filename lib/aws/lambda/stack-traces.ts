// Every function's bundle imports this first. `--enable-source-maps` would read each map at every cold start;
// this reads one when a stack that passes through its file is first looked at.
import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { fileURLToPath } from 'node:url';

const maps = new Map<string, SourceMap | undefined>();

function mapOf(file: string): SourceMap | undefined {
  if (!maps.has(file)) {
    try {
      maps.set(file, new SourceMap(JSON.parse(readFileSync(new URL(`${file}.map`), 'utf8'))));
    } catch {
      maps.set(file, undefined);
    }
  }
  return maps.get(file);
}

function pointAtSource(stack: string, site: NodeJS.CallSite): string {
  const [file, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
  if (!file?.endsWith('.mjs') || !line || !column) return stack;
  const entry = mapOf(file)?.findEntry(line - 1, column - 1);
  if (!entry || !('originalSource' in entry) || !entry.originalSource) return stack;
  const source = fileURLToPath(new URL(entry.originalSource, file));
  return stack.replace(
    `${file}:${line}:${column}`,
    () => `${source}:${entry.originalLine + 1}:${entry.originalColumn + 1}`,
  );
}

const format = Error.prepareStackTrace;
Error.prepareStackTrace = (error, sites) => {
  const stack: unknown = format(error, sites);
  return typeof stack === 'string' ? sites.reduce(pointAtSource, stack) : stack;
};
