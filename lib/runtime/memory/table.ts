import { type KeyItem, NEW_ITEM } from '../../formats/key-item.ts';
import { type Key, keyId } from '../../formats/message.ts';
import type { Amendment, Claim, KeyTable, Release } from '../scheduling/ports.ts';
import { mayAcquire } from '../scheduling/protocol.ts';

/** A stand-in for the DynamoDB table. A property test holds the two to the same behaviour. */
export class MemoryKeyTable implements KeyTable {
  readonly items = new Map<string, KeyItem>();

  async acquire(key: Key, claim: Claim): Promise<{ acquired: boolean; item: KeyItem }> {
    const before = this.#item(key);
    if (!mayAcquire(claim, before)) return { acquired: false, item: before };
    const item = {
      ...before,
      run: before.run + 1,
      holder: claim.holder,
      leasedAt: claim.now,
      leaseEnd: claim.leaseEnd,
    };
    this.items.set(keyId(key), item);
    return { acquired: true, item };
  }

  async release(key: Key, run: number, release: Release): Promise<boolean> {
    return this.amend(key, run, release);
  }

  async amend(key: Key, run: number, fields: Amendment): Promise<boolean> {
    const item = this.items.get(keyId(key));
    if (item?.run !== run) return false;
    this.items.set(keyId(key), { ...item, ...fields });
    return true;
  }

  async read(key: Key): Promise<KeyItem> {
    return this.#item(key);
  }

  /** What the passing of time does to the lease of a sandbox that died. */
  expireLease(key: Key): void {
    this.items.set(keyId(key), { ...this.#item(key), leaseEnd: 0 });
  }

  #item(key: Key): KeyItem {
    return this.items.get(keyId(key)) ?? NEW_ITEM;
  }
}
