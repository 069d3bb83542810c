import { hash } from 'node:crypto';
import type { KubeObject } from '../../kube/objects.ts';
import type { Phase } from '../api/schemas.ts';
import type { PhaseOwner } from '../ownership/owner.ts';

const TTL_SECONDS = 24 * 3600;

/** Remembers which versions of a phase's objects need no write, to spare their dry runs. */
export class SettledVersions {
  readonly #owner: PhaseOwner;
  readonly #key: string;
  readonly #known: Set<string>;
  readonly #current = new Set<string>();

  private constructor(owner: PhaseOwner, key: string, known: string[] = []) {
    this.#owner = owner;
    this.#key = key;
    this.#known = new Set(known);
  }

  static async load(owner: PhaseOwner, phase: Phase): Promise<SettledVersions> {
    const key = `settled/v1/${owner.object.metadata.uid}/${digest(phase.name)}`;
    return new SettledVersions(owner, key, await owner.context.cache.get<string[]>(key));
  }

  has(live: KubeObject, desired: KubeObject): boolean {
    return this.#known.has(versionDigest(live, desired));
  }

  add(live: KubeObject, desired: KubeObject): void {
    this.#current.add(versionDigest(live, desired));
  }

  async save(): Promise<void> {
    if (this.#current.isSubsetOf(this.#known)) return;
    await this.#owner.context.cache.set(this.#key, [...this.#current], TTL_SECONDS);
  }
}

/** Any drift changes the resource version. The UID is not stored, so it also salts a Secret's content. */
function versionDigest({ metadata }: KubeObject, desired: KubeObject): string {
  return digest([metadata.uid, metadata.resourceVersion, desired]);
}

function digest(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'base64url').slice(0, 22);
}
