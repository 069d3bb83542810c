import { KubeEvent } from 'outboard';
import { describe, expect, test } from 'vitest';
import { post } from '../../functions/compass/director/http.ts';
import { CompassManagerMapping } from '../../functions/compass/kinds.ts';
import { readSettings } from '../../functions/compass/settings.ts';
import { crashes, exactlyOne } from './compass/exactly-one.ts';
import { failures } from './compass/failures.ts';
import { lifeCycle } from './compass/life-cycle.ts';
import { triggers } from './compass/triggers.ts';
import { useWorld } from './compass/world.ts';

const world = useWorld();

describe('the life cycle', () => lifeCycle(world));

describe.concurrent('the compass controller', { timeout: 400_000 }, () => {
  triggers(world);
  failures(world);
  exactlyOne(world);
});

describe.concurrent('a sandbox that dies', { timeout: 400_000 }, () => crashes(world));

test('a certificate that nobody vouches for is refused, unless verification is off', async () => {
  // The nearest server with a self-signed certificate.
  const request = { url: new URL(world.runtime.cluster.server), headers: {}, body: '' };
  await expect(post(request, readSettings({}))).rejects.toThrow(/self-signed|certificate/);
  const { status } = await post(request, readSettings({ APP_SKIPDIRECTORCERTVERIFICATION: 'true' }));
  expect(status).toBe(403);
});

test('no token or secret has reached a log, an Event, a mapping or a message to AWS', async () => {
  const { runtime, director, sentToAws } = world;
  const { client } = runtime;
  const visible = JSON.stringify([
    runtime.lambda.logs.events,
    await client.list(KubeEvent),
    await client.list(CompassManagerMapping),
    sentToAws,
  ]);
  const secrets = [
    director.clientSecret,
    runtime.clusters[1].adminToken,
    'kubeconfig-secret',
    ...director.accessTokens,
    ...director.oneTimeTokens.map(({ token }) => token),
  ];
  expect(visible).toContain('asked with [token]');
  expect(secrets.filter((secret) => visible.includes(secret))).toEqual([]);
});
