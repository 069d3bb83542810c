// The inside of a sandbox. It is JavaScript so that a cold start does not pay for loading the type stripper.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const {
  LAMBDA_TASK_ROOT = '',
  _HANDLER = '',
  AWS_LAMBDA_FUNCTION_NAME,
  AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
} = process.env;
const [file, exported = ''] = _HANDLER.split('.');
const { [exported]: handler } = await import(pathToFileURL(join(LAMBDA_TASK_ROOT, `${file}.mjs`)).href);

process.on('message', async (message) => {
  const { event, requestId, deadline } =
    /** @type {{ event: unknown, requestId: string, deadline: number }} */ (message);
  const context = {
    awsRequestId: requestId,
    functionName: AWS_LAMBDA_FUNCTION_NAME,
    memoryLimitInMB: AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    getRemainingTimeInMillis: () => deadline - Date.now(),
  };
  try {
    process.send?.({ result: await handler(event, context) });
  } catch (error) {
    console.error(error);
    process.send?.({ error: String(error) });
  }
});
process.send?.({ result: 'ready' });
