export interface Backoff {
  initialSeconds: number;
  maxSeconds: number;
  /** The failure of a streak that writes its dead letter. Retries go on after it. */
  deadLetterAfter: number;
}

export interface SettingsOptions {
  /** @default 1 s doubling to 300 s, with a dead letter at the 10th failure */
  backoff?: Partial<Backoff>;
  /** The function's timeout. A killed sandbox's messages come back after six times this. @default 30 */
  timeoutSeconds?: number;
  /** How long before the timeout the signal fires. @default a fifth of the timeout, from 1 s to 5 s */
  graceSeconds?: number;
  /** @default 512 */
  memoryMb?: number;
  /** The most sandboxes at once for changes and timers. @default 10 */
  concurrency?: number;
  /** The most sandboxes beside those, for a forwarder's lists and resyncs. @default half of `concurrency`, at least 2 */
  backlogConcurrency?: number;
  /** The most messages that one sandbox works on at once. @default 10 */
  batchSize?: number;
}

export type Settings = Required<Omit<SettingsOptions, 'backoff'>> & { backoff: Backoff };

/** Fills in defaults and refuses what Lambda or SQS would. */
export function resolveSettings(controller: string, options: SettingsOptions): Settings {
  const within = (name: string, value: number, min: number, max: number): number => {
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw new RangeError(
      `controller "${controller}": ${name} is ${value}; use a whole number from ${min} to ${max}`,
    );
  };
  const timeoutSeconds = within('timeoutSeconds', options.timeoutSeconds ?? 30, 2, 900);
  const concurrency = within('concurrency', options.concurrency ?? 10, 2, 1000);
  const defaultBacklog = Math.max(2, Math.floor(concurrency / 2));
  const defaultGrace = Math.min(5, Math.ceil(timeoutSeconds / 5));
  const {
    initialSeconds = 1,
    maxSeconds = Math.max(300, initialSeconds),
    deadLetterAfter = 10,
  } = options.backoff ?? {};
  return {
    timeoutSeconds,
    graceSeconds: within('graceSeconds', options.graceSeconds ?? defaultGrace, 1, timeoutSeconds - 1),
    memoryMb: within('memoryMb', options.memoryMb ?? 512, 128, 10_240),
    concurrency,
    backlogConcurrency: within('backlogConcurrency', options.backlogConcurrency ?? defaultBacklog, 2, 1000),
    batchSize: within('batchSize', options.batchSize ?? 10, 1, 10),
    backoff: {
      initialSeconds: within('backoff.initialSeconds', initialSeconds, 1, 86_400),
      maxSeconds: within('backoff.maxSeconds', maxSeconds, initialSeconds, 86_400),
      deadLetterAfter: within('backoff.deadLetterAfter', deadLetterAfter, 1, 1_000_000),
    },
  };
}
