import type { EventEmitter } from 'node:events';

const host: EventEmitter = process;

/**
 * Runs the engine so that its program's errors cannot end the process. A Pulumi program fails by leaving
 * promises rejected, which the SDK listens for and reports. Lambda's runtime listens too: it would print
 * the error, secrets and all, and exit with the engine mid-step.
 *
 * A cancelled program's rejections can arrive at any later time, in no telling async context. So from
 * here on an unhandled rejection only calls `onLate`; uncaught exceptions get their listeners back.
 */
export async function containingErrors<T>(work: () => Promise<T>, onLate: () => void): Promise<T> {
  const exceptionListeners = host.rawListeners('uncaughtException');
  replaceListeners('uncaughtException', [() => undefined]);
  replaceListeners('unhandledRejection', [() => undefined]);
  try {
    return await work();
  } finally {
    // This also drops the listeners that the SDK leaves behind when it is cancelled.
    replaceListeners('uncaughtException', exceptionListeners);
    replaceListeners('unhandledRejection', [onLate]);
  }
}

function replaceListeners(event: string, listeners: ReturnType<EventEmitter['rawListeners']>): void {
  host.removeAllListeners(event);
  for (const listener of listeners) host.on(event, listener as () => void);
}
