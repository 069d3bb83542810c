import { EventEmitter } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';

export interface LogEvent {
  group: string;
  timestamp: number;
  message: string;
}

const MAX_EVENTS_IN_MEMORY = 100_000;

/** What the functions print: the recent part in memory, and all of it in a file for each log group. */
export class FunctionLogs extends EventEmitter<{ line: [LogEvent] }> {
  readonly events: LogEvent[] = [];
  readonly #directory: string;

  constructor(directory: string) {
    super();
    this.#directory = directory;
  }

  append(group: string, message: string): void {
    const event = { group, timestamp: Date.now(), message };
    if (this.events.push(event) > MAX_EVENTS_IN_MEMORY) this.events.splice(0, MAX_EVENTS_IN_MEMORY / 10);
    this.emit('line', event);
    try {
      appendFileSync(join(this.#directory, `${group.replaceAll('/', '_')}.log`), `${message}\n`);
    } catch (error) {
      // A last line can arrive after a stopped runtime's folder is gone.
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    }
  }
}
