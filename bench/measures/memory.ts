import { removeObjects, startOutboard } from '../contenders.ts';
import { figure, ratios, short, withSpread } from '../figure.ts';
import { type Measure, repeat } from '../measure.ts';
import { startPeer } from '../peer.ts';
import { scrape, sumOf } from '../prometheus.ts';
import type { Rig } from '../rig.ts';
import { memoryOf } from '../usage.ts';
import { untilSteady } from '../wait.ts';

const MB = 1e6;

export const memory: Measure = {
  controller: 'widget',
  async run(rig, { scaled, rounds }) {
    const [few, many] = [scaled(5_000), scaled(50_000)];
    for (const lane of [rig.source, rig.backlog]) lane.enabled = false;
    await rig.load('createConfigMaps', 0, few);
    const small = await repeat(rounds, () => forwarderMb(rig, few));
    await rig.load('createConfigMaps', few, many);
    const large = await repeat(rounds, () => forwarderMb(rig, many));
    const peer = await repeat(rounds, () => peerMb(rig, many));
    await removeObjects(rig);
    for (const lane of [rig.source, rig.backlog]) lane.enabled = true;

    const growth = large.map((mb, round) => ((mb - (small[round] ?? Number.NaN)) * MB) / (many - few));
    return [
      figure(`forwarder memory with ${short(many)} objects of 4 KB, MB`, large, 120),
      figure(
        "forwarder memory, times the peer's",
        ratios(large, peer),
        0.25,
        `peer ${withSpread(peer, 'MB')}`,
      ),
      figure(
        `forwarder memory from ${short(few)} to ${short(many)} objects, bytes per object`,
        growth,
        500,
        `${withSpread(small, 'MB')} with ${short(few)}`,
      ),
    ];
  },
};

/** The peak, which is what a pod's limit must allow, from its start until it has sent every key. */
async function forwarderMb(rig: Rig, count: number): Promise<number> {
  const outboard = await startOutboard(rig);
  await untilSteady(
    'every key is sent',
    async () => sumOf(await scrape(rig.forwarder.statusUrl), 'outboard_forwarder_sent_total') >= count,
  );
  const { peak } = memoryOf(outboard.watcher);
  await outboard.stop();
  for (const { spec } of [rig.source, rig.backlog])
    await rig.aws.sqs.call('PurgeQueue', { QueueUrl: spec.queueUrl });
  return peak / MB;
}

/** Not its peak, but what it holds once every key has been through its queue. */
async function peerMb(rig: Rig, count: number): Promise<number> {
  const peer = await startPeer(rig);
  await untilSteady('every key is reconciled', async () => (await peer.reconciles()) >= count);
  const { resident } = memoryOf(peer.watcher);
  await peer.stop();
  return resident / MB;
}
