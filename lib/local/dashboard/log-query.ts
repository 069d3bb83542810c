import { fieldsOf } from '../stack/aws/logs-stand-in.ts';
import type { LogEvent } from '../stack/lambda/logs.ts';

type Row = Record<string, unknown>;

/** Runs the part of Logs Insights that the dashboard uses: `SOURCE`, `filter a = 'b'`, `stats`, `sort` and `limit`. */
export function runLogQuery(query: string, events: readonly LogEvent[]): Row[] {
  const commands = query.split('|').map((command) => command.trim());
  const groups = commands.flatMap((command) => /^SOURCE '(.*)'$/.exec(command)?.[1] ?? []);
  // Most lines fail the filter, and looking for its text is cheaper than parsing them.
  const text = /\bfilter \w+ = '([\w ]*)'/.exec(query)?.[1] ?? '';
  const rows = events
    .filter(({ group, message }) => groups.includes(group) && message.includes(text))
    .map(({ message }) => fieldsOf(message));
  return commands.filter((command) => !command.startsWith('SOURCE')).reduce(applyCommand, rows);
}

function applyCommand(rows: Row[], command: string): Row[] {
  const parts = (pattern: RegExp): string[] => pattern.exec(command)?.slice(1) ?? [];

  const [field, value] = parts(/^filter (\w+) = '([^']*)'$/);
  if (field) return rows.filter((row) => row[field] === value);

  const [aggregates, by] = parts(/^stats (.+) by (.+)$/);
  if (aggregates && by) return stats(rows, aggregates.split(/, */), by.split(/, */));

  const [sorted] = parts(/^sort (\w+) desc$/);
  if (sorted) return rows.toSorted((a, b) => Number(b[sorted]) - Number(a[sorted]));

  const [limit] = parts(/^limit (\d+)$/);
  if (limit) return rows.slice(0, Number(limit));
  throw new Error(`the local page cannot run "${command}"`);
}

function stats(rows: Row[], aggregates: string[], by: string[]): Row[] {
  const groups = Map.groupBy(rows, (row) => JSON.stringify(by.map((field) => row[field])));
  return [...groups.values()].map((group) => {
    const last = group.at(-1) ?? {};
    const computed = aggregates.map((aggregate) => {
      const [, latest, alias] = /^(?:count\(\*\)|latest\((\w+)\)) as (\w+)$/.exec(aggregate) ?? [];
      if (!alias) throw new Error(`the local page cannot compute ${aggregate}`);
      return [alias, latest ? last[latest] : group.length];
    });
    return Object.fromEntries([...by.map((field) => [field, last[field]]), ...computed]);
  });
}
