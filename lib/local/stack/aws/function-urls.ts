import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { finished } from 'node:stream/promises';
import type { APIGatewayProxyStructuredResultV2, LambdaFunctionURLEvent } from 'aws-lambda';
import { readCapped } from '../../../io/streams.ts';
import { LOOPBACK, listenOnLoopback } from '../../ports.ts';
import type { LambdaHost } from '../lambda/host.ts';
import type { LocalStack } from '../template.ts';

const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** A stand-in for Lambda's function URLs: a loopback server for each one in the template. */
export class FunctionUrls {
  readonly #host: LambdaHost;
  readonly #listening = new Map<string, { server: Server; url: string }>();

  constructor(host: LambdaHost) {
    this.#host = host;
  }

  /** Gives the stack each URL. One that exists keeps its address. */
  async deploy(stack: LocalStack): Promise<void> {
    for (const { logicalId, properties } of stack.resources<{ TargetFunctionArn: string }>(
      'AWS::Lambda::Url',
    )) {
      const name = properties.TargetFunctionArn.split(':').at(-1) ?? '';
      let listening = this.#listening.get(logicalId);
      if (!listening) {
        const server = createServer((request, response) =>
          this.#serve(name, request, response).catch(() => refuse(response, 502, 'Internal Server Error')),
        );
        listening = { server, url: `${await listenOnLoopback(server)}/` };
        this.#listening.set(logicalId, listening);
      }
      stack.setAttribute(logicalId, 'FunctionUrl', listening.url);
    }
  }

  stop(): void {
    for (const { server } of this.#listening.values()) server.close().closeAllConnections();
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
