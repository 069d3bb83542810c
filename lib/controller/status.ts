import type { Client, JsonPatchOperation } from '../kube/client.ts';
import { retryingConflicts } from '../kube/conflicts.ts';
import { hasStatus } from '../kube/errors.ts';
import { cloneJson, sameJson } from '../kube/json.ts';
import { type Condition, describeObject, type Kind, type KubeObject } from '../kube/objects.ts';
import { type ConditionUpdate, withConditions } from './conditions.ts';
import { hasStandardStatus } from './kind.ts';

type Status = Record<string, unknown> & { conditions?: Condition[] };
type WithStatus = KubeObject & { status?: Status };

/** Writes one object's status during one run, and only what differs from the stored one. */
export class StatusWriter {
  readonly #client: Client;
  readonly #kind: Kind<WithStatus, unknown>;
  readonly #object: WithStatus;
  readonly #generation: number | undefined;
  // A copy, so that a reconcile which edits `object.status` in place still gets its write.
  #stored: Status | undefined;

  constructor(client: Client, kind: Kind<KubeObject, unknown>, object: WithStatus) {
    this.#client = client;
    this.#kind = kind;
    this.#object = object;
    this.#generation = object.metadata.generation;
    this.#stored = object.status && cloneJson(object.status);
  }

  async write(fields: Status, updates: ConditionUpdate[]): Promise<void> {
    const { metadata } = this.#object;
    const send = async (): Promise<void> => {
      const changes = this.#changes(fields, updates);
      if (changes.length === 0) return;
      // Testing the UID and not the resourceVersion lets the write through while the spec is being edited.
      const patch: JsonPatchOperation[] = [
        { op: 'test', path: '/metadata/uid', value: metadata.uid },
        ...changes,
      ];
      this.#remember(await this.#client.patch(this.#kind, metadata, patch, { subresource: 'status' }));
    };
    await retryingConflicts(send, async (error) => {
      if (!hasStatus(error, 422)) return false;
      const live = await this.#client.get(this.#kind, metadata);
      if (live.metadata.uid !== metadata.uid)
        throw new Error(`${describeObject(live)} was replaced during the run`);
      // With no rival writer, the 422 is about our own values.
      if (sameJson(live.status, this.#stored)) return false;
      this.#remember(live);
      return true;
    });
  }

  #changes(fields: Status, updates: ConditionUpdate[]): JsonPatchOperation[] {
    const stored = this.#stored;
    const wanted: Status = {
      ...(hasStandardStatus(this.#kind) && { observedGeneration: this.#generation }),
      ...fields,
    };
    if (updates.length > 0) {
      const base = 'conditions' in fields ? fields.conditions : stored?.conditions;
      wanted.conditions = withConditions(base, updates, this.#generation);
    }
    const differing = Object.entries(wanted).filter(
      ([name, value]) => !sameJson(value ?? null, stored?.[name] ?? null),
    );
    if (differing.length === 0) return [];
    // A test against null passes on a missing path. These tests keep another writer's fields safe.
    if (!stored) {
      return [
        { op: 'test', path: '/status', value: null },
        { op: 'add', path: '/status', value: wanted },
      ];
    }
    return differing.flatMap(([name, value]): JsonPatchOperation[] => {
      const path = `/status/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`;
      const change: JsonPatchOperation = value == null ? { op: 'remove', path } : { op: 'add', path, value };
      return name === 'conditions'
        ? [{ op: 'test', path, value: stored.conditions ?? null }, change]
        : [change];
    });
  }

  #remember({ status }: WithStatus): void {
    this.#object.status = status;
    this.#stored = status && cloneJson(status);
  }
}
