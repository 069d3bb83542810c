// This folder puts SQS, DynamoDB, EKS and Secrets Manager behind the ports of `lib/runtime`. `lambda` holds the
// handlers that join the two, and `fleet` the registry of clusters and their heartbeats.

/** The SDK has no timeout of its own, and a socket kept through a freeze may never answer. */
export const AWS_CLIENT_OPTIONS = {
  maxAttempts: 5,
  // Otherwise each call sorts and chains the client's middleware again.
  cacheMiddleware: true,
  requestHandler: { connectionTimeout: 3_000, requestTimeout: 5_000, throwOnRequestTimeout: true },
};
