import { get } from 'node:http';
import type { LocalFunction } from '../../lib/local/stack/lambda/function.ts';

/**
 * Holds each invocation until the stand-ins for AWS answer on a new connection. Node accepts one connection in each turn
 * of its loop. On a busy machine, the sandboxes that replace those that timed out open them faster than that, and then
 * every call times out for good.
 */
export function waitForStandIns(target: LocalFunction, gatewayUrl: string): void {
  const invoke = target.invoke.bind(target);
  target.invoke = async (event, onStart) => {
    await new Promise((resolve) => {
      get(gatewayUrl, { agent: false }, (reply) => resolve(reply.resume())).on('error', resolve);
    });
    return invoke(event, onStart);
  };
}
