export interface Flag {
  type: 'string' | 'boolean';
  /** The placeholder of its value in the help. */
  value?: string;
  multiple?: boolean;
  short?: string;
  help: string;
}

export type Flags = Record<string, Flag>;

type ValueOf<F extends Flag> = F['type'] extends 'boolean'
  ? boolean
  : F['multiple'] extends true
    ? string[]
    : string;
export type FlagValues<F extends Flags> = { [Name in keyof F]?: ValueOf<F[Name]> };

/** The default export of each module in `commands`. The file's name is the command's. */
export interface Command<F extends Flags = Flags> {
  summary: string;
  /** Placeholders in order: `FILE` is required, `[KEY]` optional, and `[ARG...]` takes the rest. */
  operands?: string[];
  flags?: F;
  /** A number is the exit status. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most commands have no return statement
  run(operands: string[], flags: FlagValues<F>): Promise<number | void>;
}

export function defineCommand<const F extends Flags>(command: Command<F>): Command<F> {
  return command;
}

/** A mistake on the command line. */
export class UsageError extends Error {}

export const STACK_FLAG = {
  stack: {
    type: 'string',
    value: 'NAME',
    help: "the deployment's stack (default: OUTBOARD_STACK, or the local runtime)",
  },
} as const;

export const JSON_FLAG = { json: { type: 'boolean', help: 'print JSON' } } as const;

export function wholeNumber(flag: string, text: string, min: number, max: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new UsageError(`--${flag} takes a whole number from ${min} to ${max}, not "${text}"`);
}
