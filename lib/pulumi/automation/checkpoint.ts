import type { StackSettings } from '@pulumi/pulumi/automation/index.js';
import { isRecord } from '../../kube/json.ts';
import type { StackOutput } from '../options.ts';
import { knownOutput, secretOutput } from '../run/outputs.ts';

/** The parts of `pulumi stack export --show-secrets` that we read. */
export interface ExportedDeployment {
  secrets_providers?: { state?: { salt?: string; url?: string; encryptedkey?: string } };
  resources?: { type: string; parent?: string; outputs?: Record<string, unknown> }[];
  pending_operations?: { type: string; resource: { urn: string } }[];
}

/** A step that the engine began and never recorded the end of. */
export interface PendingOperation {
  /** `creating`, `updating`, `deleting`, `reading` or `importing`. */
  action: string;
  urn: string;
}

export interface Checkpoint {
  hasResources: boolean;
  outputs: Record<string, StackOutput>;
  pending: PendingOperation[];
  /** Every secret value in it. */
  secrets: unknown[];
  /** The stack file's entries that open its secrets. A stack that was never updated has none. */
  encryption?: StackSettings;
}

// Pulumi marks a secret with this key and value.
const SIGNATURE_KEY = '4dabf18193072939515e22adb298388d';
const SECRET_SIGNATURE = '1b47061264138c4ac30d75fd1eb44270';

export function readCheckpoint(deployment: ExportedDeployment = {}): Checkpoint {
  const { resources = [], pending_operations: pending = [] } = deployment;
  const root = resources.find(({ type, parent }) => type === 'pulumi:pulumi:Stack' && !parent);
  const outputs = Object.entries(root?.outputs ?? {}).map(([name, value]) => [
    name,
    isSecret(value) ? secretOutput(opened(value)) : knownOutput(value),
  ]);
  return {
    hasResources: resources.length > 0,
    outputs: Object.fromEntries(outputs),
    pending: pending.map(({ type, resource }) => ({ action: type, urn: resource.urn })),
    secrets: secretsIn(deployment),
    encryption: encryptionOf(deployment),
  };
}

function encryptionOf({ secrets_providers: provider }: ExportedDeployment): StackSettings | undefined {
  const { salt, url, encryptedkey } = provider?.state ?? {};
  if (salt) return { encryptionSalt: salt };
  return url ? { secretsProvider: url, encryptedKey: encryptedkey } : undefined;
}

function isSecret(value: unknown): value is { plaintext?: string } {
  return isRecord(value) && value[SIGNATURE_KEY] === SECRET_SIGNATURE;
}

function opened({ plaintext = 'null' }: { plaintext?: string }): unknown {
  return JSON.parse(plaintext, (_key, value) => (isSecret(value) ? opened(value) : value));
}

function secretsIn(value: unknown): unknown[] {
  if (isSecret(value)) return [opened(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(secretsIn) : [];
}
