import { defineController, defineKind, z } from 'outboard';

const ticket = (kind: string) =>
  defineKind({ apiVersion: 'bench.outboard.dev/v1', kind, spec: z.object({ text: z.string() }) });

export const Checked = ticket('Checked');
/** The same schema, with no webhook. */
export const Unchecked = ticket('Unchecked');

export default defineController({
  name: 'admission',
  for: Checked,
  installs: [Unchecked],
  validate: ({ spec }) => (spec.text === 'refused' ? 'the text is refused' : undefined),
  async reconcile() {},
});
