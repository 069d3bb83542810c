import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Cause, MAX_CAUSES, mergeOrigins } from '../../lib/formats/cause.ts';
import { encodeMessage } from '../../lib/formats/message.ts';
import { parseMessage } from '../../lib/formats/parse-message.ts';
import { Lanes } from '../../lib/forwarder/lanes.ts';

const key = { cluster: 'prod', kind: 'Thing.example.com', namespace: 'default', name: 'it' };
const causeAt = (version: number, manager = 'ours'): Cause => ({
  kind: 'ConfigMap',
  change: 'content',
  name: 'child',
  uid: 'u',
  resourceVersion: `${version}`,
  manager,
});

test('a merge shows every cause, or says that there are more', () => {
  const origins = fc.array(fc.option(fc.nat(20)), { minLength: 1, maxLength: 20 });
  const property = fc.property(origins, (versions) => {
    const merged = versions
      .map((version) => (version === null ? {} : { causes: [causeAt(version)] }))
      .reduce((earlier, later) => mergeOrigins([earlier, later]));
    const isWhole = merged.causes !== undefined && !merged.more;
    expect(isWhole).toBe(!versions.includes(null) && new Set(versions).size <= MAX_CAUSES);
    if (isWhole) expect(merged.causes).toEqual([...new Set(versions)].map((version) => causeAt(version)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a user's edit stays in sight among a controller's many writes", () => {
  const causes = Array.from({ length: 40 }, (_, index) => causeAt(index, index === 30 ? 'kubectl' : 'ours'));
  const merged = mergeOrigins(causes.map((cause) => ({ causes: [cause] })));
  expect(merged).toMatchObject({ more: true, causes: expect.arrayContaining([causes[30]]) });
});

test.each([
  ['of a sort from a later release', [{ kind: 'ConfigMap', change: 'teleported' }]],
  ['too long to send', [{ ...causeAt(1), name: 'x'.repeat(20_000) }]],
])('an event whose causes are %s arrives without them', (_name, causes) => {
  const { message } = parseMessage(encodeMessage({ type: 'event', ...key, causes }));
  expect(message).toEqual({ type: 'event', ...key });
});

test('a key that waits in both lanes leaves once, by the main one, with no condition', async () => {
  const sent = { main: [], backlog: [] };
  const sendTo = (lane) => async (batch) => {
    sent[lane].push(...batch);
    return [];
  };
  const lanes = new Lanes(sendTo('main'), sendTo('backlog'));
  const relist = { causes: [{ kind: 'ConfigMap', change: 'relist' }], ifRanSince: 5 };
  lanes.add({ id: 'edited', reason: relist, lane: 'backlog', isOwner: false });
  lanes.add({ id: 'idle', reason: relist, lane: 'backlog', isOwner: false });
  lanes.add({ id: 'edited', reason: { causes: [causeAt(1)] }, lane: 'main', isOwner: true });
  await lanes.flush();
  expect(sent).toEqual({
    main: [['edited', { causes: [...relist.causes, causeAt(1)] }]],
    backlog: [['idle', relist]],
  });
});
