import { hash } from 'node:crypto';
import type { Client } from '../kube/client.ts';
import {
  type Draft,
  describeObject,
  groupKind,
  isControlledBy,
  type Kind,
  type KubeObject,
  type ObjectName,
  ownedBy,
  qualifiedName,
} from '../kube/objects.ts';
import type { AnyKind, Controller } from './controller.ts';
import { deleteLeftovers } from './leftovers.ts';

const OWNER_LABEL = 'outboard.dev/owner';
const CONTROLLER_LABEL = 'outboard.dev/controller';

/** The children that one run applies for one owner, and the pruning of those that it did not. */
export class Children {
  readonly #client: Client;
  readonly #controller: Controller;
  readonly #owner: KubeObject;
  readonly #labels: Record<string, string>;
  readonly #applied = new Set<string>();

  constructor(client: Client, controller: Controller, owner: KubeObject) {
    this.#client = client;
    this.#controller = controller;
    this.#owner = owner;
    // Not the UID, so that the same list finds what an earlier owner of this name left behind.
    const digest = hash('sha256', `${groupKind(owner)} ${owner.metadata.name}`).slice(0, 32);
    this.#labels = { [OWNER_LABEL]: digest, [CONTROLLER_LABEL]: controller.name };
  }

  async apply<T extends KubeObject, Input>(kind: Kind<T, Input>, draft: Draft<Input>): Promise<T> {
    const { name, options } = this.#controller;
    if (!options.children?.some((declared) => groupKind(declared) === groupKind(kind))) {
      throw new Error(
        `controller "${name}" applies a ${kind.kind} as a child; add that kind to its "children"`,
      );
    }
    const home = this.#owner.metadata.namespace;
    const metadata = {
      ...draft.metadata,
      namespace: kind.namespaced ? (draft.metadata.namespace ?? home) : undefined,
      labels: { ...draft.metadata.labels, ...this.#labels },
      ownerReferences: [...(draft.metadata.ownerReferences ?? []), ownedBy(this.#owner)],
    };
    const child = describeObject({ kind: kind.kind, metadata });
    // The garbage collector would take such a child for an orphan and delete it.
    if (home && metadata.namespace !== home) {
      throw new Error(`${describeObject(this.#owner)} cannot own ${child}, which is outside its namespace`);
    }
    this.#applied.add(identity(kind, { metadata }));

    const live = await this.#occupantOf(kind, metadata);
    if (live && !isControlledBy(live, this.#owner)) {
      throw new Error(
        `${child} exists and is not controlled by ${describeObject(this.#owner)}; delete or rename it`,
      );
    }
    return this.#client.apply<T, Input>(kind, {
      ...draft,
      metadata: { ...metadata, uid: live?.metadata.uid },
    });
  }

  async prune(): Promise<void> {
    const scope = { namespace: this.#owner.metadata.namespace, selector: { matchLabels: this.#labels } };
    const pruneKind = async (kind: AnyKind): Promise<void> => {
      const children = await this.#client.listMetadata(kind, scope);
      await deleteLeftovers(this.#client, kind, children, this.#owner);
      for (const child of children) {
        const { metadata } = child;
        if (
          this.#applied.has(identity(kind, child)) ||
          metadata.deletionTimestamp ||
          !isControlledBy(child, this.#owner)
        )
          continue;
        await this.#client.delete(kind, metadata, { preconditions: { uid: metadata.uid } });
      }
    };
    await Promise.all((this.#controller.options.children ?? []).map(pruneKind));
  }

  async #occupantOf(kind: AnyKind, name: ObjectName): Promise<KubeObject | undefined> {
    const live = await this.#client.find(kind, name);
    // Another controller's child may belong to a later owner, since our lease does not hold that controller back.
    if (live?.metadata.labels?.[CONTROLLER_LABEL] !== this.#controller.name) return live;
    const wasLeftover = await deleteLeftovers(this.#client, kind, [live], this.#owner);
    return wasLeftover ? this.#client.find(kind, name) : live;
  }
}

function identity(kind: AnyKind, { metadata }: Pick<KubeObject, 'metadata'>): string {
  return `${groupKind(kind)} ${qualifiedName(metadata)}`;
}
