import { randomBytes } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { messageOf } from '../../../kube/errors.ts';
import { listenOnLoopback } from '../../ports.ts';
import { REGION } from './account.ts';

export interface AwsCall {
  /** As signed: `sqs`, `dynamodb`, … */
  service: string;
  /** Empty for a REST service, which reads the request's method and path. */
  action: string;
  input: Record<string, unknown>;
  /** Whoever was given the credentials that signed it, or undefined for a key that was not issued here. */
  principal: string | undefined;
  request: IncomingMessage;
  body: Buffer;
}

export type Service = (call: AwsCall, response: ServerResponse) => void | Promise<void>;

/** Sees each call before its service. It may throw an `AwsError`, wait, or change the response. */
export type Interceptor = Service;

export class AwsError extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

const XML_SERVICES = new Set(['cloudformation', 'iam', 's3', 'sts']);

/** The one endpoint of the local AWS stand-ins. It routes by the service in a request's signature. */
export class AwsGateway {
  url = '';
  readonly interceptors = new Set<Interceptor>();
  readonly #services = new Map<string, Service>();
  readonly #principals = new Map<string, string>();
  readonly #server: Server = createServer((request, response) => void this.#handle(request, response));

  async start(): Promise<void> {
    // Longer than any client keeps a socket, so that none is closed under a request.
    this.#server.keepAliveTimeout = 15 * 60_000;
    this.url = await listenOnLoopback(this.#server);
  }

  serve(name: string, service: Service): void {
    this.#services.set(name, service);
  }

  /** The environment that points an SDK here, with dummy credentials that identify `principal`. */
  environmentFor(principal: string): Record<string, string> {
    const accessKey = `LOCAL${randomBytes(8).toString('hex').toUpperCase()}`;
    this.#principals.set(accessKey, principal);
    return {
      AWS_ENDPOINT_URL: this.url,
      AWS_REGION: REGION,
      AWS_DEFAULT_REGION: REGION,
      AWS_ACCESS_KEY_ID: accessKey,
      AWS_SECRET_ACCESS_KEY: 'local',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, accessKey = '', service = ''] =
      /Credential=([^/]+)\/[^/]+\/[^/]+\/([^/]+)\//.exec(request.headers.authorization ?? '') ?? [];
    try {
      const body = Buffer.concat(await request.toArray());
      const target = request.headers['x-amz-target'];
      const input = parseInput(request.headers['content-type'] ?? '', body);
      const action =
        typeof target === 'string' ? target.slice(target.lastIndexOf('.') + 1) : String(input.Action ?? '');
      const call: AwsCall = {
        service,
        action,
        input,
        principal: this.#principals.get(accessKey),
        request,
        body,
      };

      const serve = this.#services.get(service);
      if (!serve)
        throw new AwsError('UnknownOperationException', `the local runtime has no stand-in for "${service}"`);
      for (const intercept of this.interceptors) await intercept(call, response);
      await serve(call, response);
    } catch (error) {
      const { code, message, status } =
        error instanceof AwsError ? error : new AwsError('InternalFailure', messageOf(error), 500);
      if (response.headersSent) response.destroy();
      else if (!XML_SERVICES.has(service)) replyJson(response, { __type: code, message }, status);
      else {
        const xml = `<Error><Code>${code}</Code><Message>${escapeXml(message)}</Message></Error>`;
        response.writeHead(status).end(service === 's3' ? xml : `<ErrorResponse>${xml}</ErrorResponse>`);
      }
    }
  }
}

function parseInput(contentType: string, body: Buffer): Record<string, unknown> {
  if (contentType.includes('urlencoded')) return Object.fromEntries(new URLSearchParams(body.toString()));
  return contentType.includes('json') && body.length > 0 ? JSON.parse(body.toString()) : {};
}

/** For stand-ins that hold credentials or logs: other users of the machine can reach loopback. */
export function requirePrincipal({ principal }: AwsCall): void {
  if (!principal)
    throw new AwsError('UnrecognizedClientException', 'use the credentials from "outboard env"', 403);
}

export function replyJson(response: ServerResponse, value: unknown, status = 200): void {
  response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0' }).end(JSON.stringify(value));
}

export function escapeXml(text: string): string {
  return text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The request again with its body unread, for an emulator's own HTTP handler. */
export function replayRequest({ request, body }: AwsCall): IncomingMessage {
  const { method, url, headers, rawHeaders, socket } = request;
  return Object.assign(Readable.from([body], { objectMode: false }), {
    method,
    url,
    headers,
    rawHeaders,
    socket,
  }) as IncomingMessage;
}
