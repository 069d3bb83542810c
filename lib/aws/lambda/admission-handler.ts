import { Logger } from '@aws-lambda-powertools/logger';
import type { APIGatewayProxyStructuredResultV2, LambdaFunctionURLEvent } from 'aws-lambda';
import type { Controller } from '../../controller/controller.ts';
import type { ClusterConfig } from '../../formats/cluster-config.ts';
import { answerReview, type EndpointOptions } from '../../runtime/admission/endpoint.ts';
import { TwoLevelCache } from '../../runtime/cache.ts';
import { Connections } from '../../runtime/clusters/connections.ts';
import { logThrough } from '../../runtime/running/log.ts';
import { awsCredentials } from '../cluster-credentials.ts';
import { cachedAwsSecret } from '../secrets.ts';

export type AdmissionHandler = (event: LambdaFunctionURLEvent) => Promise<APIGatewayProxyStructuredResultV2>;

/** The handler behind a controller's admission URL. */
export function createHandler(
  controller: Controller,
  clusterConfigs: readonly ClusterConfig[],
): AdmissionHandler {
  const { name, settings } = controller;
  const logger = new Logger({ serviceName: name });
  const cache = new TwoLevelCache({ memoryBytes: (settings.memoryMb * 2 ** 20) / 16 });
  const clusters = new Connections(awsCredentials(name, clusterConfigs, cache));
  const endpoint: EndpointOptions = {
    controller,
    cache,
    log: logThrough((level, message, fields) => logger[level](message, fields)),
    key: cachedAwsSecret(process.env.OUTBOARD_ADMISSION_SECRET_ID ?? ''),
    isKnown: (cluster) => clusters.has(cluster),
    connect: (cluster) => clusters.home(cluster),
  };
  return async ({ rawPath, body = '', isBase64Encoded }) => ({
    headers: { 'content-type': 'application/json' },
    ...(await answerReview(endpoint, rawPath, () =>
      isBase64Encoded ? Buffer.from(body, 'base64').toString() : body,
    )),
  });
}
