import { randomUUID } from 'node:crypto';
import { timestamp } from '../../controller/conditions.ts';
import { hasStatus, KubeError } from '../../kube/errors.ts';
import { parseJson, sameJson } from '../../kube/json.ts';
import type { ObjectMeta, Unstructured } from '../../kube/objects.ts';
import type { ApiRequest, Connection } from '../../kube/transport/connection.ts';
import { notFound, type Overlay, type Written } from './overlay.ts';
import { fieldsIn, jsonPatched, mergePatchBetween, mergePatched } from './patches.ts';
import { idOf, pathOf, type RequestTarget } from './target.ts';

export interface Cluster {
  /** It sends writes as dry runs. */
  server: Connection;
  overlay: Overlay;
  /** The stored object. It is read again unless the run has seen it at `version`. */
  stored(target: RequestTarget, version?: { resourceVersion?: string }): Promise<Unstructured | undefined>;
}

const APPLY = 'application/apply-patch+yaml';
const MERGE = 'application/merge-patch+json';
const JSON_PATCH = 'application/json-patch+json';
const ESTABLISHED = ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' }));

/**
 * Works out what one write would do. The server answers the first write to an object. It knows nothing of that
 * when a second comes, so the second is worked out here, and the server is asked about the sum of the two.
 */
export class Prediction {
  readonly #cluster: Cluster;
  readonly #call: ApiRequest;
  readonly #target: RequestTarget;
  readonly #body: Unstructured;
  readonly #entry: Written;
  readonly #isFirst: boolean;

  constructor(cluster: Cluster, call: ApiRequest, target: RequestTarget) {
    const earlier = cluster.overlay.written.get(idOf(target));
    this.#cluster = cluster;
    this.#call = call;
    this.#target = target;
    this.#body = parseJson(call.body || '{}');
    this.#isFirst = !earlier;
    this.#entry = {
      target: { ...target, subresource: undefined },
      stored: undefined,
      current: undefined,
      ...earlier,
      applied: new Map(earlier?.applied),
    };
  }

  /** The object's entry after the write, and the object to answer with. Throws as the server would. */
  async outcome(): Promise<{ entry: Written; reply: Unstructured; isChange: boolean }> {
    const entry = this.#entry;
    const next = await (this.#isFirst ? this.#first() : this.#later());
    const before = this.#isFirst ? entry.stored : entry.current;
    const isChange = this.#call.method === 'DELETE' || !before || !sameJson(content(before), content(next));
    if (!isChange) return { entry, reply: before, isChange };

    // Any version but the last will do, and no server ever sees it.
    const resourceVersion = `${before?.metadata.resourceVersion ?? 1}0`;
    const reply = withMetadata(next, { resourceVersion });
    const mayGo = this.#call.method === 'DELETE' || Boolean(before?.metadata.finalizers?.length);
    const isGone = mayGo && next.metadata.deletionTimestamp && !next.metadata.finalizers?.length;
    return { entry: { ...entry, current: isGone ? undefined : reply }, reply, isChange };
  }

  async #first(): Promise<Unstructured> {
    const { overlay, stored } = this.#cluster;
    if (this.#call.method === 'DELETE') {
      if (overlay.definitionOf(this.#target)) throw notFound(this.#target);
      await this.#send(this.#call);
      this.#entry.stored = await stored(this.#target);
      if (!this.#entry.stored) throw notFound(this.#target);
      return terminating(this.#entry.stored);
    }
    const result = await (this.#mayCreate
      ? this.#tryCreating(this.#call, this.#body)
      : this.#send(this.#call));
    if (this.#call.method !== 'POST') this.#entry.stored = await stored(this.#target, result.metadata);
    if (this.#isApply) this.#entry.applied.set(this.#applier, this.#entry.stored ? result : this.#body);
    return this.#entry.stored ? result : asCreated(result);
  }

  async #later(): Promise<Unstructured> {
    const { method } = this.#call;
    const { stored, current, applied } = this.#entry;
    if (!current) {
      if (!this.#mayCreate) throw notFound(this.#target);
      applied.clear();
      return asCreated(await this.#create(this.#body));
    }
    const { plural, name } = this.#target;
    if (method === 'POST') throw new KubeError(409, `${plural} "${name}" already exists`, 'AlreadyExists');
    this.#checkPreconditions(current);
    const original = stored?.metadata.uid === current.metadata.uid ? stored : undefined;
    if (method === 'DELETE') {
      if (original) await this.#send({ ...this.#call, body: undefined });
      return terminating(current);
    }

    const wanted = await this.#wanted(current, original);
    const accepted = await (original ? this.#tryChanging(original, wanted) : this.#tryAsNew(wanted));
    if (this.#target.subresource) return { ...current, status: accepted.status };
    // Where the status has a subresource, the server left it as it is stored.
    const hasOwnStatus = !original || sameJson(accepted.status, original.status);
    const { uid, creationTimestamp, deletionTimestamp } = current.metadata;
    const next = { ...accepted, status: hasOwnStatus ? current.status : accepted.status };
    return withMetadata(next, { uid, creationTimestamp, deletionTimestamp });
  }

  /** The object with this write on top of the earlier ones, before defaults and validation. */
  async #wanted(current: Unstructured, original: Unstructured | undefined): Promise<Unstructured> {
    const { method, contentType, body = '' } = this.#call;
    const { applied } = this.#entry;
    if (method === 'PUT') return this.#body;
    if (contentType === JSON_PATCH) return jsonPatched(current, parseJson(body));
    if (contentType === MERGE) return mergePatched(current, this.#body);

    // Only the server knows how lists merge. So it merges into the stored object, and the difference carries over.
    const draft = withMetadata(this.#body, { uid: undefined, resourceVersion: undefined });
    const result = original ? await this.#send({ ...this.#call, body: JSON.stringify(draft) }) : draft;
    const base =
      applied.get(this.#applier) ?? (original && (await this.#cluster.stored(this.#target, result.metadata)));
    if (this.#isApply) applied.set(this.#applier, result);
    const moved = mergePatched(current, mergePatchBetween(base ?? {}, result));
    return mergePatched(moved, fieldsIn(content(draft), result));
  }

  async #tryChanging(original: Unstructured, wanted: Unstructured): Promise<Unstructured> {
    const { deletionTimestamp } = original.metadata;
    const patch = mergePatchBetween(content(original), content(withMetadata(wanted, { deletionTimestamp })));
    const path = this.#path({});
    const result = await this.#send({
      ...this.#call,
      method: 'PATCH',
      path,
      contentType: MERGE,
      body: JSON.stringify(patch),
    });
    // Someone else's change since then must not pass for the run's.
    return result.metadata.resourceVersion === original.metadata.resourceVersion ? result : wanted;
  }

  async #tryAsNew(wanted: Unstructured): Promise<Unstructured> {
    return this.#target.subresource ? wanted : this.#create(wanted);
  }

  #create(object: Unstructured): Promise<Unstructured> {
    const draft = withMetadata(content(object), { uid: undefined, deletionTimestamp: undefined });
    const path = this.#path({ name: undefined });
    return this.#tryCreating(
      { method: 'POST', path, body: JSON.stringify(draft), signal: this.#call.signal },
      draft,
    );
  }

  /** The server cannot try an object that depends on an earlier write. Such a one is taken as it is. */
  async #tryCreating(call: ApiRequest, draft: Unstructured): Promise<Unstructured> {
    const unchecked = (reason: string): Unstructured => {
      this.#entry.unchecked = reason;
      return withMetadata(draft, { uid: randomUUID(), creationTimestamp: timestamp(), generation: 1 });
    };
    const { overlay } = this.#cluster;
    if (overlay.definitionOf(this.#target)) return unchecked('its CRD is new');
    try {
      return await this.#send(call);
    } catch (error) {
      if (!hasStatus(error, 403, 404, 409, 422)) throw error;
      const isTaken = error.status === 409 || /already allocated|exceeded quota/.test(error.message);
      if (this.#entry.stored && isTaken) return unchecked('the one that it replaces is still there');
      const needed = overlay.created.find(({ metadata }) =>
        error.message.includes(`"${metadata.name}" not found`),
      );
      if (needed) return unchecked(`its ${needed.kind} is new`);
      throw error;
    }
  }

  #checkPreconditions({ metadata }: Unstructured): void {
    const stated = (this.#body.preconditions ?? this.#body.metadata ?? {}) as Partial<ObjectMeta>;
    if (
      (['uid', 'resourceVersion'] as const).some(
        (field) => stated[field] && stated[field] !== metadata[field],
      )
    )
      throw new KubeError(409, `${this.#target.plural} "${metadata.name}" has been modified`, 'Conflict');
  }

  get #isApply(): boolean {
    return this.#call.contentType === APPLY;
  }

  get #mayCreate(): boolean {
    return !this.#target.subresource && (this.#call.method === 'POST' || this.#isApply);
  }

  get #applier(): string {
    return `${this.#target.query.get('fieldManager')}/${this.#target.subresource}`;
  }

  #path(change: Partial<RequestTarget>): string {
    const query = new URLSearchParams(this.#target.query);
    query.delete('force');
    return pathOf({ ...this.#target, query, ...change });
  }

  async #send(call: ApiRequest): Promise<Unstructured> {
    return parseJson(await this.#cluster.server.send(call));
  }
}

function withMetadata(object: Unstructured, metadata: Partial<ObjectMeta>): Unstructured {
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

/** An object less what the server keeps about its writes. */
function content(object: Unstructured): Unstructured {
  return withMetadata(object, {
    resourceVersion: undefined,
    generation: undefined,
    managedFields: undefined,
  });
}

function terminating(object: Unstructured): Unstructured {
  return withMetadata(object, { deletionTimestamp: object.metadata.deletionTimestamp ?? timestamp() });
}

/** The server establishes a CRD at once, and a controller that waited for it here would wait for ever. */
function asCreated(object: Unstructured): Unstructured {
  return object.kind === 'CustomResourceDefinition'
    ? { ...object, status: { conditions: ESTABLISHED } }
    : object;
}
