export { cachedAwsSecret } from '../aws/secrets.ts';
export { sendToQueue } from './aws.ts';
export { signatureOf } from './signature.ts';
export type { WebhookTargets } from './targets.ts';
export { createWebhook, type WebhookHandler, type WebhookOptions } from './webhook.ts';
