import { Outbox, type Reason, type SendKeys } from './outbox.ts';

/** A key on its way to a controller. */
export interface Wake {
  id: string;
  reason: Reason;
  /** The backlog takes keys that nobody is waiting for, so that they do not delay fresh changes. */
  lane: 'main' | 'backlog';
  /** It is woken through an object that it owns. */
  isOwner: boolean;
}

/** The keys waiting for one controller's two queues. */
export class Lanes {
  readonly main: Outbox;
  readonly backlog: Outbox;

  constructor(sendToMain: SendKeys, sendToBacklog: SendKeys) {
    this.main = new Outbox(sendToMain);
    // One call at a time: nobody waits for these keys, and a list's worth at full speed delays those that somebody does.
    this.backlog = new Outbox(sendToBacklog, 1);
  }

  get size(): number {
    return this.main.size + this.backlog.size;
  }

  get sent(): number {
    return this.main.sent + this.backlog.sent;
  }

  get failures(): number {
    return this.main.failures + this.backlog.failures;
  }

  /** A key that would wait in both lanes leaves once, by the main one. */
  add({ id, reason, lane, isOwner }: Wake): void {
    if (lane === 'backlog') {
      (this.main.has(id) ? this.main : this.backlog).add(id, reason);
      return;
    }
    for (const each of [this.backlog.take(id) ?? [], reason].flat()) {
      if (isOwner) this.main.addOwner(id, each);
      else this.main.add(id, each);
    }
  }

  open(): void {
    this.main.open();
    this.backlog.open();
  }

  async flush(): Promise<void> {
    await Promise.all([this.main.flush(), this.backlog.flush()]);
  }
}
