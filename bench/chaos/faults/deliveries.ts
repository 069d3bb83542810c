import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalFunction } from '../../../lib/local/stack/lambda/function.ts';
import type { Random } from '../random.ts';
import type { TrapName, Traps } from './traps.ts';

const MAX_HOLD_MS = 3_000;

/** Stands between a queue's poller and its function. A message keeps its `SentTimestamp` through all of it. */
export function disturbDeliveries(target: LocalFunction, traps: Traps<TrapName>, random: Random): void {
  const invoke = target.invoke.bind(target);
  let overtaken: (() => void)[] = [];

  target.invoke = async (event, onStart) => {
    const earlier = overtaken;
    overtaken = [];
    // A batch that is held back must not hold up the poller.
    if (traps.springs('delay deliveries')) {
      onStart?.();
      await sleep(random.between(300, MAX_HOLD_MS));
    } else if (traps.springs('reorder deliveries')) {
      onStart?.();
      (event as { Records: unknown[] }).Records.reverse();
      await Promise.race([new Promise<void>((resolve) => overtaken.push(resolve)), sleep(MAX_HOLD_MS)]);
    }
    if (traps.springs('duplicate deliveries')) {
      const lagMs = random.chance(50) ? 0 : random.between(1, MAX_HOLD_MS);
      // Nobody acknowledges the copy, so its failure concerns nobody.
      sleep(lagMs)
        .then(() => invoke(event))
        .catch(() => undefined);
    }
    try {
      const reply = await invoke(event, onStart);
      if (traps.springs("drop an invocation's reply")) throw new Error('dropped on purpose');
      return reply;
    } finally {
      for (const release of earlier) release();
    }
  };
}
