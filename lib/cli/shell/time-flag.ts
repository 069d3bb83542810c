import { UsageError } from './command.ts';

const UNIT_MS: Record<string, number> = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads an age or an ISO 8601 time as epoch milliseconds. A time with no zone is UTC, as the logs' are. */
export function timeFlag(flag: string, text: string): number {
  const [, amount, unit = ''] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  if (amount) return Math.max(0, Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0));
  const [, date, clock = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[-+]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const time = Date.parse(`${date}T${clock}${zone}`);
  if (date && !Number.isNaN(time)) return time;
  throw new UsageError(
    `--${flag} takes an age such as 90s, 10m, 3h or 2d, or a time such as 2026-03-01T14:30Z, not "${text}"`,
  );
}
