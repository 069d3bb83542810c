export type Schedule = { everyMs: number } | { cron: string };

const UNIT_MS: Record<string, number> = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** Reads an EventBridge schedule, and refuses the forms that a deploy would. */
export function parseSchedule(expression: string): Schedule {
  const [, count, unit = '', plural] = /^rate\(([1-9]\d*) (minute|hour|day)(s?)\)$/.exec(expression) ?? [];
  if (count && (count === '1') === !plural) return { everyMs: Number(count) * (UNIT_MS[unit] ?? 0) };
  const [, cron, day, weekday] = /^cron\((\S+ \S+ (\S+) \S+ (\S+) \S+)\)$/.exec(expression) ?? [];
  if (cron && (day === '?') !== (weekday === '?')) return { cron };
  throw new Error(
    `"${expression}" is not a schedule; write rate(1 minute), rate(2 hours), or cron(0 3 * * ? *) ` +
      'with six fields, where "?" is either the day of the month or the day of the week',
  );
}
