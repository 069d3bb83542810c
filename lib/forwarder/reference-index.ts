import type { ForwardedController } from '../formats/forwarder-config.ts';

/** Which of a controller's keys refer to each object. It is rebuilt from their annotations at every start. */
export class ReferenceIndex {
  static readonly #all = new WeakMap<ForwardedController, ReferenceIndex>();
  readonly #users = new Map<string, Set<string>>();

  /** The one that the watch of the controller's kind fills, and the watches of the kinds it refers to read. */
  static of(controller: ForwardedController): ReferenceIndex {
    const index = ReferenceIndex.#all.get(controller) ?? new ReferenceIndex();
    ReferenceIndex.#all.set(controller, index);
    return index;
  }

  replace(key: string, before: readonly string[], after: readonly string[]): void {
    for (const id of before) {
      const users = this.#users.get(id);
      if (users?.delete(key) && users.size === 0) this.#users.delete(id);
    }
    for (const id of after) this.#users.set(id, (this.#users.get(id) ?? new Set<string>()).add(key));
  }

  usersOf(id: string): Iterable<string> {
    return this.#users.get(id) ?? [];
  }
}
