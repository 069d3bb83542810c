// Fails if an export of the release, one of its members or an option that it took has gone.
import { readFileSync, writeFileSync } from 'node:fs';
import ts from 'typescript';
import { checker, isOurs, modules, target } from './public-api.ts';

const RECORD = 'test/released/fixtures/exports.json';

function membersOf(type: ts.Type): string[] {
  const alternatives = type.isUnion() ? type.types : [type];
  return alternatives
    .flatMap((each) => checker.getPropertiesOfType(each))
    .filter((member) => isOurs(member) && !member.name.startsWith('#'))
    .map(({ name }) => name);
}

/** `Client.get` for a member, and `defineKind(0).spec` for an option in the first argument. */
function pathsOf(exported: ts.Symbol): string[] {
  const symbol = target(exported);
  if (!isOurs(symbol)) return [exported.name];
  const value = checker.getTypeOfSymbol(symbol);
  const members =
    symbol.flags & ts.SymbolFlags.Type ? membersOf(checker.getDeclaredTypeOfSymbol(symbol)) : [];
  const options = [...value.getCallSignatures(), ...value.getConstructSignatures()].flatMap(
    ({ parameters }) =>
      parameters.flatMap((parameter, index) =>
        membersOf(checker.getTypeOfSymbol(parameter)).map((name) => `(${index}).${name}`),
      ),
  );
  return ['', ...members.map((name) => `.${name}`), ...options].map((path) => exported.name + path);
}

const surface = new Map(
  modules.map(({ specifier, symbols }) => [specifier, new Set(symbols.flatMap(pathsOf))]),
);

if (process.argv.includes('--record')) {
  const record = Object.fromEntries(surface.entries().map(([specifier, paths]) => [specifier, [...paths]]));
  writeFileSync(RECORD, `${JSON.stringify(record, null, 2)}\n`);
}

const released: Record<string, string[]> = JSON.parse(readFileSync(RECORD, 'utf8'));
for (const [specifier, paths] of Object.entries(released)) {
  for (const path of paths.filter((each) => !surface.get(specifier)?.has(each))) {
    console.error(
      `"${specifier}" was released with ${path}, which has gone. Programs that use it must keep working.`,
    );
    process.exitCode = 1;
  }
}
