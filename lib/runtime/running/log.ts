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
