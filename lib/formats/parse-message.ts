import { z } from 'zod';
import { CLUSTER_ID, isKeyName, isKeyNamespace, MESSAGE_VERSION, type Message } from './message.ts';

export const MAX_MESSAGE_LENGTH = 16_384;

const cluster = z.string().regex(CLUSTER_ID, 'is not a cluster id');
const key = {
  cluster,
  kind: z.string().regex(/^[A-Za-z][-.A-Za-z0-9]{0,316}$/, 'is not a kind'),
  namespace: z.string().refine(isKeyNamespace, 'is not a namespace'),
  name: z.string().refine(isKeyName, 'is not a name'),
  watched: z.literal(true).optional(),
};
const count = z.int().min(0);
const message = z.discriminatedUnion('type', [
  z.object({ type: z.literal('event'), ...key }),
  z.object({ type: z.literal('follow-up'), ...key, after: count, dueAt: count.optional() }),
  z.object({ type: z.literal('dead-letter'), ...key, error: z.string(), failures: count }),
  z.object({ type: z.literal('heartbeat'), cluster }),
]);

export type Parsed = { message: Message; problem?: undefined } | { message?: undefined; problem: string };

/** Reads a queue message. A problem never quotes the body. */
export function parseMessage(body: string): Parsed {
  if (body.length > MAX_MESSAGE_LENGTH)
    return { problem: `the message is over ${MAX_MESSAGE_LENGTH} characters` };
  let json: { v?: unknown } | null;
  try {
    json = JSON.parse(body);
  } catch {
    return { problem: 'the message is not JSON' };
  }
  if (json?.v !== MESSAGE_VERSION)
    return { problem: `the message is not of format version ${MESSAGE_VERSION}` };
  const parsed = message.safeParse(json);
  if (parsed.success) return { message: parsed.data };
  const problems = parsed.error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`);
  return { problem: `the message is malformed (${problems.join('; ')})` };
}
