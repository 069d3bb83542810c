import type { FunctionLogs, LogEvent } from '../lambda/logs.ts';
import { AwsError, replyJson, requirePrincipal, type Service } from './gateway.ts';

interface FilterRequest {
  logGroupName?: string;
  startTime?: number;
  endTime?: number;
  filterPattern?: string;
  limit?: number;
  nextToken?: string;
}

const PAGE_SIZE = 1_000;

/** A stand-in for CloudWatch Logs that answers `FilterLogEvents` from the lines that are still in memory. */
export function logsStandIn(logs: FunctionLogs): Service {
  let appended = logs.events.length;
  logs.on('line', () => appended++);

  return (call, response) => {
    requirePrincipal(call);
    if (call.action !== 'FilterLogEvents')
      throw new AwsError('UnknownOperationException', `the stand-in has no ${call.action}`);
    const request: FilterRequest = call.input;
    const { logGroupName, startTime = 0, endTime = Infinity, limit = PAGE_SIZE, nextToken = '0' } = request;
    const matches = compilePattern(request.filterPattern);

    // An event's id is its place among all lines ever, which stays the same when old ones are let go.
    const firstId = appended - logs.events.length;
    const events: object[] = [];
    let id = Math.max(firstId, Number(nextToken));
    for (; id < appended && events.length < limit; id++) {
      const { group, timestamp, message } = logs.events[id - firstId] as LogEvent;
      if (group === logGroupName && timestamp >= startTime && timestamp <= endTime && matches(message))
        events.push({ eventId: `${id}`, logStreamName: 'local', timestamp, message });
    }
    replyJson(response, { events, nextToken: id < appended ? `${id}` : undefined });
  };
}

export function fieldsOf(line: string): Record<string, unknown> {
  try {
    return line.startsWith('{') ? JSON.parse(line) : {};
  } catch {
    return {};
  }
}

function compilePattern(pattern: string | undefined): (line: string) => boolean {
  if (!pattern) return () => true;
  const terms = (/^\{(.*)\}$/s.exec(pattern.trim())?.[1] ?? '').split('||').map((term) => {
    const [, field, value] = /^\s*\(?\$\.(\w+) *= *"([^"*\\]*)"\)?\s*$/.exec(term) ?? [];
    if (field !== undefined && value !== undefined) return { field, value };
    throw new AwsError('InvalidParameterException', 'the stand-in knows only { $.a = "x" || $.b = "y" }');
  });
  return (line) => terms.some(({ field, value }) => line.includes(value) && fieldsOf(line)[field] === value);
}
