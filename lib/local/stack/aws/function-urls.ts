import { randomUUID } from 'node:crypto';
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type Server,
  type ServerResponse,
} from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { finished } from 'node:stream/promises';
import type { APIGatewayProxyStructuredResultV2, LambdaFunctionURLEvent } from 'aws-lambda';
import { OUTPUTS } from '../../../formats/description.ts';
import { readCapped } from '../../../io/streams.ts';
import { type Certificate, loopbackCertificate } from '../../certificate.ts';
import { LOOPBACK, listenOnLoopback } from '../../ports.ts';
import type { LambdaHost } from '../lambda/host.ts';
import type { LocalStack } from '../template.ts';

const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;
/** Longer than the API server keeps one, so that none is closed under a request. */
const IDLE_SOCKET_MS = 120_000;

/** A stand-in for Lambda's function URLs: a loopback server for each one in the template. */
export class FunctionUrls {
  readonly #host: LambdaHost;
  readonly #listening = new Map<string, { server: Server; url: string }>();
  readonly #webhookHost: string;
  #certificate: Certificate | undefined;

  /** `webhookHost` is this machine's loopback, as the API server names it. */
  constructor(host: LambdaHost, webhookHost: string = LOOPBACK) {
    this.#host = host;
    this.#webhookHost = webhookHost;
  }

  /** Gives the stack each URL. One that exists keeps its address. */
  async deploy(stack: LocalStack): Promise<void> {
    for (const { logicalId, properties } of stack.resources<{ TargetFunctionArn: string }>(
      'AWS::Lambda::Url',
    )) {
      const name = properties.TargetFunctionArn.split(':').at(-1) ?? '';
      let listening = this.#listening.get(logicalId);
      if (!listening) {
        listening = await this.#listen(name, isAdmission(stack, name));
        this.#listening.set(logicalId, listening);
      }
      stack.setAttribute(logicalId, 'FunctionUrl', listening.url);
    }
    if (this.#certificate) stack.addOutput(OUTPUTS.admissionCa, btoa(this.#certificate.cert));
  }

  stop(): void {
    for (const { server } of this.#listening.values()) server.close().closeAllConnections();
  }

  async #listen(name: string, isForApiServer: boolean): Promise<{ server: Server; url: string }> {
    const listener: RequestListener = (request, response) =>
      this.#serve(name, request, response).catch(() => refuse(response, 502, 'Internal Server Error'));
    if (!isForApiServer) {
      const server = createServer(listener);
      return { server, url: `${await listenOnLoopback(server)}/` };
    }
    // An API server insists on TLS, and other callers should need no CA.
    this.#certificate ??= await loopbackCertificate(this.#webhookHost);
    const server = createTlsServer({ ...this.#certificate, keepAliveTimeout: IDLE_SOCKET_MS }, listener);
    return { server, url: `${(await listenOnLoopback(server)).replace(LOOPBACK, this.#webhookHost)}/` };
  }

  async #serve(name: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const stream = request.iterator({ destroyOnReturn: false });
    const payload = await readCapped(stream, MAX_PAYLOAD_BYTES, 'the request').catch(() => undefined);
    if (!payload) {
      // The client reads no reply until it has sent the rest.
      await finished(request.resume());
      return refuse(response, 413, 'the request is over 6 MB');
    }

    const result = await this.#host.functions.get(name)?.invoke(eventOf(request, payload));
    const {
      statusCode,
      headers = {},
      body = '',
      isBase64Encoded,
    } = result as APIGatewayProxyStructuredResultV2;
    response.setHeader('content-type', 'application/json');
    for (const [header, value] of Object.entries(headers)) response.setHeader(header, `${value}`);
    if (!statusCode) response.end(JSON.stringify(result));
    else response.writeHead(statusCode).end(Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8'));
  }
}

function isAdmission(stack: LocalStack, functionName: string): boolean {
  const functions = stack.resources<{ Environment?: { Variables: Record<string, string> } }>(
    'AWS::Lambda::Function',
  );
  const { Environment } = functions.find(({ name }) => name === functionName)?.properties ?? {};
  return Environment?.Variables.OUTBOARD_FUNCTION === 'admission';
}

function refuse(response: ServerResponse, status: number, Message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ Message }));
}

function eventOf({ method = '', url = '', headers }: IncomingMessage, body: Buffer): LambdaFunctionURLEvent {
  const [, rawPath = '', rawQueryString = ''] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  const isBase64Encoded = !/^(text\/|application\/json)/.test(headers['content-type'] ?? '');
  const userAgent = headers['user-agent'] ?? '';
  return {
    version: '2.0',
    routeKey: '$default',
    rawPath,
    rawQueryString,
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`])),
    requestContext: {
      accountId: 'anonymous',
      apiId: 'local',
      domainName: LOOPBACK,
      domainPrefix: 'local',
      http: { method, path: rawPath, protocol: 'HTTP/1.1', sourceIp: LOOPBACK, userAgent },
      requestId: randomUUID(),
      routeKey: '$default',
      stage: '$default',
      time: new Date().toUTCString(),
      timeEpoch: Date.now(),
    },
    body: body.length > 0 ? body.toString(isBase64Encoded ? 'base64' : 'utf8') : undefined,
    isBase64Encoded,
  };
}
