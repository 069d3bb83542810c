import { expect, test } from 'vitest';
import { KubeError } from '../../lib/kube/errors.ts';
import { NotYet, until } from '../support/until.ts';

test.each([new KubeError(403, 'forbidden'), new ReferenceError('misspelt'), new Error('broken')])(
  'a wait ends at once on %s',
  async (error) => {
    await expect(until('it holds', () => Promise.reject(error))).rejects.toBe(error);
  },
);

test.each([
  (object) => object.status.ready,
  ({ status: { ready } }) => ready,
  (object) => {
    const { ready } = object.status;
    return ready;
  },
])('a wait outlasts a field that is not there yet', async (read) => {
  const versions = [{}, { status: { ready: 'yes' } }];
  expect(await until('it is ready', () => read(versions.shift()))).toBe('yes');
});

test('a wait that runs out says what it last saw', async () => {
  const seen = new NotYet('it is Processing');
  await expect(until('it is Ready', () => Promise.reject(seen), 1)).rejects.toMatchObject({ cause: seen });
});
