import type { Construct } from 'constructs';

const PREFIX = 'outboard:';

const CONTEXT_NAMES = [
  'stack',
  'clusters',
  'controllers',
  'vpc',
  'subnets',
  'securityGroups',
  'alarmTopic',
  'dashboard',
  'tracing',
  'render',
  'logRetentionDays',
  'webhook',
  'joinable',
] as const;

export type ContextName = (typeof CONTEXT_NAMES)[number];

/** Reads context `outboard:NAME`. The command line gives only text, so booleans, arrays and objects are parsed. */
export function fromContext(scope: Construct, name: ContextName): unknown {
  const value: unknown = scope.node.tryGetContext(PREFIX + name);
  if (typeof value !== 'string' || !/^\s*([[{]|(true|false)$)/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch (cause) {
    throw new Error(`context ${name} is not valid JSON; put it in single quotes, or in cdk.json`, { cause });
  }
}

/** Reads a list: an array, one object, or names with commas between. */
export function listFromContext(scope: Construct, name: ContextName): unknown[] | undefined {
  const value = fromContext(scope, name);
  if (typeof value !== 'string') return value === undefined ? undefined : [value].flat();
  return value
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

/** Lets an app that holds nothing but Outboard take `-c clusters=…` for `-c outboard:clusters=…`. */
export function acceptBareContext(app: Construct): void {
  const context: Record<string, unknown> = app.node.getAllContext();
  for (const [key, value] of Object.entries(context)) {
    const bare = key.startsWith(PREFIX) ? key.slice(PREFIX.length) : key;
    const meant = bare.includes(':') ? undefined : CONTEXT_NAMES.find((name) => resembles(bare, name));
    if (!meant) continue;
    // Ignoring `-c cluster=prod` would deploy the default in its place.
    if (meant !== bare) throw new Error(`context "${key}" is not a setting; did you mean "${meant}"?`);
    if (!(PREFIX + bare in context)) app.node.setContext(PREFIX + bare, value);
  }
}

function resembles(key: string, name: string): boolean {
  const stem = name.replace(/(s|Days)$/, '').toLowerCase();
  return key.toLowerCase().replace(/[-_]/g, '').startsWith(stem);
}
