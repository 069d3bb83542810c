import { z } from 'zod';
import { CHANGES, SOURCES } from './cause.ts';
import {
  CLUSTER_ID,
  isKeyName,
  isKeyNamespace,
  MAX_MESSAGE_LENGTH,
  MESSAGE_VERSION,
  type Message,
} from './message.ts';

const cluster = z.string().regex(CLUSTER_ID, 'is not a cluster id');
const key = {
  cluster,
  kind: z.string().regex(/^[A-Za-z][-.A-Za-z0-9]{0,316}$/, 'is not a kind'),
  namespace: z.string().refine(isKeyNamespace, 'is not a namespace'),
  name: z.string().refine(isKeyName, 'is not a name'),
  watched: z.literal(true).optional(),
};
const kindNames = z.array(z.string().regex(/^[-.\w]{1,317}$/, 'is not a kind'));
const count = z.int().min(0);
const text = z.string().optional();
const cause = z.object({
  kind: z.string(),
  change: z.enum(CHANGES),
  cluster: text,
  namespace: text,
  name: text,
  uid: text,
  resourceVersion: text,
  manager: text,
});
// An origin that we cannot read, as from a later release, must not cost the event.
const origin = {
  causes: z.array(cause).optional().catch(undefined),
  more: z.literal(true).optional().catch(true),
  source: z.enum(SOURCES).optional().catch(undefined),
  trace: z.literal(true).optional().catch(undefined),
};
const message = z.discriminatedUnion('type', [
  z.object({ type: z.literal('event'), ...key, ...origin, ifRanSince: count.optional() }),
  z.object({
    type: z.literal('follow-up'),
    ...key,
    ...origin,
    after: count,
    dueAt: count.optional(),
    alone: z.literal(true).optional(),
  }),
  z.object({ type: z.literal('dead-letter'), ...key, error: z.string(), failures: count }),
  z.object({
    type: z.literal('heartbeat'),
    cluster,
    digest: z
      .string()
      .regex(/^[0-9a-f]{1,64}$/, 'is not a digest')
      .optional(),
    unwatched: kindNames.optional(),
    unused: kindNames.optional(),
  }),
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
