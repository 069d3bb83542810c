// The `outboard` command. Each file in `commands` parses, calls and prints; `shell` holds what they share.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { printable } from '../io/text.ts';
import { messageOf } from '../kube/errors.ts';
import { PACKAGE_ROOT } from '../toolchain/package-root.js';
import { type Command, type Flags, type FlagValues, UsageError } from './shell/command.ts';
import { commandNames, helpFor, loadCommand, overview } from './shell/help.ts';

async function main(args: string[]): Promise<number> {
  if (args[0] === '--version') {
    console.log(JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')).version);
    return 0;
  }
  const names = commandNames();
  const name = names.find((candidate) => candidate.split(' ').every((word, index) => args[index] === word));
  if (!name) {
    const group = names.filter((candidate) => candidate.startsWith(`${args[0]} `));
    const asked = args[group.length > 0 ? 1 : 0];
    const wantsHelp = args.length === 0 || ['--help', '-h', 'help'].includes(asked ?? '');
    if (!wantsHelp)
      console.error(
        printable(`outboard: there is no command "${args.slice(0, group.length > 0 ? 2 : 1).join(' ')}"\n`),
      );
    console[wantsHelp ? 'log' : 'error'](await overview(group.length > 0 ? group : names));
    return wantsHelp ? 0 : 2;
  }

  const command = await loadCommand(name);
  try {
    const { operands, flags } = parse(command, args.slice(name.split(' ').length));
    if (!operands) console.log(helpFor(name, command));
    return (operands && (await command.run(operands, flags))) ?? 0;
  } catch (error) {
    const isUsage = error instanceof UsageError;
    console.error(
      `outboard ${name}: ${printable(messageOf(error))}${isUsage ? `\nSee "outboard ${name} --help".` : ''}`,
    );
    return isUsage ? 2 : 1;
  }
}

/** There are no operands when help was asked for. */
function parse(
  { operands: expected = [], flags }: Command,
  args: string[],
): { operands?: string[]; flags: FlagValues<Flags> } {
  let parsed: ReturnType<typeof parseArgs>;
  try {
    parsed = parseArgs({
      args,
      allowPositionals: true,
      options: { ...flags, help: { type: 'boolean', short: 'h' } },
    });
  } catch (error) {
    throw new UsageError(messageOf(error).replace(/\. To specify a positional.*/s, ''));
  }
  const { positionals, values } = parsed;
  if (values.help) return { flags: {} };
  const isOptional = (operand: string): boolean => /^\[[^[\]]*(\[[^\]]*\][^[\]]*)?\]$/.test(operand);
  const missing = expected.slice(positionals.length).find((operand) => !isOptional(operand));
  if (missing) throw new UsageError(`${missing} is missing`);
  if (positionals.length > expected.length && !expected.at(-1)?.endsWith('...]')) {
    throw new UsageError(`unexpected argument "${positionals[expected.length]}"`);
  }
  return { operands: positionals, flags: values as FlagValues<Flags> };
}

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
process.exitCode = await main(process.argv.slice(2));
