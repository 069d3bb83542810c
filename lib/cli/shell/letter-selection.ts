import type { Selection } from '../../deployment/dead-letters/visit.ts';
import { Deployment } from '../../deployment/deployment.ts';
import { qualifiedName } from '../../kube/objects.ts';
import { type FlagValues, JSON_FLAG, STACK_FLAG, UsageError } from './command.ts';
import { parseKeyOperand, spellingsOf } from './key-operand.ts';

const SELECTORS = {
  all: { type: 'boolean', help: 'every letter that no other flag rules out' },
  controller: { type: 'string', value: 'NAME', help: "only this controller's letters" },
  cluster: { type: 'string', value: 'ID', help: "only this cluster's" },
  key: {
    type: 'string',
    multiple: true,
    value: '[NAMESPACE/]NAME',
    help: "only this key's; may be repeated",
  },
  error: { type: 'string', value: 'TEXT', help: 'only those whose error contains this text' },
  id: { type: 'string', multiple: true, value: 'ID', help: 'only the letter with this id; may be repeated' },
} as const;

export const LETTER_FLAGS = { ...SELECTORS, ...JSON_FLAG, ...STACK_FLAG } as const;
export const DRY_RUN_FLAG = {
  'dry-run': { type: 'boolean', help: 'list the selected letters and change nothing' },
} as const;

export type LetterFlags = FlagValues<typeof LETTER_FLAGS>;

const SELECTOR_NAMES = Object.keys(SELECTORS) as (keyof typeof SELECTORS)[];

export function requireSelector(flags: LetterFlags): void {
  if (SELECTOR_NAMES.every((name) => flags[name] === undefined))
    throw new UsageError('say which letters: --all, --controller, --cluster, --key, --error or --id');
}

export async function select(flags: LetterFlags): Promise<Selection> {
  // An unset shell variable must not widen a drop to everything.
  const empty = SELECTOR_NAMES.find((name) => [flags[name]].flat().includes(''));
  if (empty) throw new UsageError(`--${empty} is empty`);

  const { controller, cluster, error = '', id } = flags;
  const keys = flags.key?.map(parseKeyOperand).flatMap(spellingsOf);
  const deployment = await Deployment.fromFlags(flags);
  return {
    deployment,
    controllers: controller ? [deployment.controller(controller)] : deployment.controllers,
    includes: (letter) =>
      (!cluster || letter.cluster === cluster) &&
      (!keys || keys.includes(qualifiedName(letter))) &&
      (!id || id.includes(letter.id)) &&
      letter.error.includes(error),
  };
}
