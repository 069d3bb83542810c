import type { Log, LogFields } from '../../controller/context.ts';

export function logThrough(write: (level: keyof Log, message: string, fields: LogFields) => void): Log {
  const at =
    (level: keyof Log) =>
    (message: string, fields: LogFields = {}) =>
      write(level, message, fields);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

export function withFields(log: Log, shared: LogFields): Log {
  return logThrough((level, message, fields) => log[level](message, { ...shared, ...fields }));
}

/** Raises debug lines to a level that is printed, for one run that is being traced. */
export function withDebugShown(log: Log): Log {
  return { ...log, debug: (message, fields) => log.info(message, { ...fields, debug: true }) };
}
