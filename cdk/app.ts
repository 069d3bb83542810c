import { App, Stack } from 'aws-cdk-lib';
import { Outboard } from './outboard.ts';
import { acceptBareContext } from './settings/context.ts';

try {
  const app = new App();
  acceptBareContext(app);
  const stack = new Stack(app, app.node.tryGetContext('outboard:stack') ?? 'Outboard', {
    description: 'Outboard: Kubernetes controllers that run outside the cluster',
    env: { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION },
  });
  new Outboard(stack, 'Outboard');
} catch (error) {
  // A plain Error or RangeError is a wrong setting, and its message names the fix. Anything else needs its stack.
  const isSetting = error instanceof Error && ['Error', 'RangeError'].includes(error.name);
  console.error(isSetting ? `outboard: ${error.message}` : error);
  process.exit(1);
}
