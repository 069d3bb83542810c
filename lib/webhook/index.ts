// The signed URL that wakes a key from outside the cluster, such as from a registry or from GitHub. Admission
// webhooks are in `lib/runtime/admission`.

export { cachedAwsSecret } from '../aws/secrets.ts';
export { sendToQueue } from './aws.ts';
export { signatureOf } from './signature.ts';
export type { WebhookTargets } from './targets.ts';
export { createWebhook, type WebhookHandler, type WebhookOptions } from './webhook.ts';
