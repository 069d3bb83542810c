import { isRecord } from './json.ts';
import type { ObjectName, TypeMeta } from './objects.ts';

export interface StatusDetails {
  name?: string;
  /** The resource, such as `deployments`. */
  kind?: string;
  causes?: { reason?: string; message?: string; field?: string }[];
}

/** The API server's refusal of a request. */
export class KubeError extends Error {
  override readonly name = 'KubeError';
  readonly status: number;
  /** The `Status` reason, such as `NotFound` or `Invalid`; empty when the body was not a `Status`. */
  readonly reason: string;
  readonly details: StatusDetails;

  constructor(status: number, message: string, reason = '', details: StatusDetails = {}) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.details = details;
  }
}

/** The API server could not be reached, or the connection broke. A write may have taken effect. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

export class UnknownKindError extends Error {
  override readonly name = 'UnknownKindError';

  constructor({ apiVersion, kind }: TypeMeta) {
    super(`the cluster does not serve kind ${kind} in ${apiVersion}; is its CRD installed?`);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/**
 * Whether the API server itself says that an object does not exist. A proxy, or a version that is not served, also
 * answers 404, and says nothing of the object. With `object`, the answer must be about it or its namespace.
 */
export function isNotFound(error: unknown, object?: ObjectName): boolean {
  if (!hasStatus(error, 404) || error.reason !== 'NotFound') return false;
  const { name, kind } = error.details;
  if (!name) return false;
  return !object || name === object.name || (kind === 'namespaces' && name === object.namespace);
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failed connect to several addresses is an AggregateError with no message.
  return error.message || (error as NodeJS.ErrnoException).code || error.name;
}

/** Reads a failed response, which holds a `Status` or, from a proxy, plain text. */
export function errorFromResponse(status: number, body: string): KubeError {
  let parsed: unknown;
  try {
    parsed = JSON.parse(body);
  } catch {
    parsed = undefined;
  }
  if (isRecord(parsed) && typeof parsed.message === 'string') {
    const details = isRecord(parsed.details) ? parsed.details : {};
    return new KubeError(status, parsed.message, String(parsed.reason ?? ''), details);
  }
  return new KubeError(status, `the API server answered ${status}: ${body.trim().slice(0, 300)}`);
}

/** The server quotes the values that it rejects, so a Secret's rejection keeps only the field names. */
export function withoutValues(error: KubeError): KubeError {
  const causes = (error.details.causes ?? []).map(({ reason, field }) => ({ reason, field }));
  const fields = causes.flatMap(({ field, reason }) => (field ? [`${field} (${reason})`] : []));
  const cause = fields.join(', ') || 'a field has the wrong type or encoding';
  return new KubeError(error.status, `the Secret was rejected: ${cause}`, error.reason, {
    name: error.details.name,
    causes,
  });
}
