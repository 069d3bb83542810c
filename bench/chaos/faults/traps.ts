/** Faults that lie in wait for the next calls of their kind. One counts only once it has struck. */
export class Traps<Name extends string> {
  readonly #set = new Map<Name, { calls: number; onFirst?: () => void }[]>();

  set(name: Name, calls: number, onFirst: () => void): void {
    this.#set.set(name, [...(this.#set.get(name) ?? []), { calls, onFirst }]);
  }

  /** Whether this call is to suffer the fault. */
  springs(name: Name): boolean {
    const waiting = this.#set.get(name) ?? [];
    const [trap] = waiting;
    if (!trap) return false;
    trap.onFirst?.();
    trap.onFirst = undefined;
    if (--trap.calls === 0) waiting.shift();
    return true;
  }

  clear(): void {
    this.#set.clear();
  }
}

export const TRAPS = {
  'throttle SQS': { maxCalls: 12 },
  'throttle DynamoDB': { maxCalls: 12 },
  'drop SQS replies': { maxCalls: 6 },
  'drop DynamoDB replies': { maxCalls: 6 },
  'drop API server replies': { maxCalls: 4 },
  'answer with a false 404': { maxCalls: 6 },
  "drop an invocation's reply": { maxCalls: 1 },
  'duplicate deliveries': { maxCalls: 3 },
  'delay deliveries': { maxCalls: 2 },
  'reorder deliveries': { maxCalls: 2 },
  'kill sandboxes at an AWS call': { maxCalls: 1 },
};

export type TrapName = keyof typeof TRAPS;
