import type { Context, RunContext } from '../../controller/context.ts';
import { Secret } from '../../kube/builtin-kinds.ts';
import type { Client } from '../../kube/client.ts';
import type { KubeObject, Unstructured } from '../../kube/objects.ts';
import { formatSelector, type LabelSelector } from '../../kube/selectors.ts';
import { Budget } from './input/limits.ts';
import { credentialFor } from './oci/credentials.ts';
import { parseRepository } from './oci/reference.ts';

/** The objects to install. */
export interface Layer {
  /** Names this content: other objects need another `ref`. Nothing is pruned until it changes. */
  ref: string;
  /** The engine changes neither the list nor the objects, so they may be shared between runs. */
  objects: readonly Unstructured[];
  /** Drops any cached copy. It is called when the objects differ though `ref` does not. */
  evict?(): Promise<void>;
  /** For objects that name none. @default the controller's `namespace` */
  namespace?: string;
  /** Set if the objects are a rendered Helm chart. */
  release?: { name: string; namespace: string };
  /** The source may change with no event, so it must be asked again within this time. */
  recheckSeconds?: number;
  /** Called in each run of an install, once the target would accept the objects and before any is written. */
  onApply?(): Promise<void>;
}

/** What a source may use. Only a chart needs the target, for its version and its APIs. */
export type SourceContext<T extends KubeObject> = Context<T> & { connectTarget(): Promise<Client> };

export interface OciSource {
  /** `[scheme://]registry/path`. `http://` opts into plain HTTP, which only loopback gets unasked. */
  repository: string;
  /** The blob's `sha256:…`. */
  digest: string;
  /** With no namespace, Secrets of every namespace are selected. */
  pullSecrets?: { selector: LabelSelector; namespace: string | undefined };
}

interface Cached {
  storedAt: number;
  objects: Unstructured[];
}

const TTL_SECONDS = 24 * 3600;
/** What a run keeps back from a download, to report its failure. */
const REPORTING_MS = 2_000;

const pulling = new Map<string, Promise<unknown>>();

/** The objects in YAML or JSON, raw, compressed or in a tar, read as `kubectl apply -f` reads them. */
export async function parseObjects(content: string | Uint8Array): Promise<Unstructured[]> {
  const [{ unpack }, { parseFiles }] = await Promise.all([
    import('./input/unpack.ts'),
    import('./input/parse.ts'),
  ]);
  return parseFiles(await unpack(Buffer.isBuffer(content) ? content : Buffer.from(content), new Budget()));
}

/** A layer in an OCI registry. While it is in use it stays in the cache, and the registry is not asked again. */
export async function ociLayer(source: OciSource, context: RunContext): Promise<Layer> {
  const { digest, pullSecrets } = source;
  const { cache, client, signal, deadline } = context;
  if (!/^sha256:[0-9a-f]{64}$/.test(digest))
    throw new Error(
      `ref ${JSON.stringify(digest)} is not a digest: use sha256: and 64 lower-case hex digits`,
    );
  const repository = parseRepository(source.repository);
  const secrets = pullSecrets ? await client.list(Secret, pullSecrets) : [];
  if (pullSecrets && secrets.length === 0) {
    const where = pullSecrets.namespace ? `namespace ${pullSecrets.namespace}` : 'any namespace';
    throw new Error(
      `no auth secret found: "${formatSelector(pullSecrets.selector)}" selects none in ${where}`,
    );
  }
  const credential = credentialFor(repository, secrets);
  // Version 1 holds only a tar's first file, and lets a repeated key pass.
  const key = `layer/v2/${repository.origin}/${repository.path}@${digest}/${credential?.identity ?? 'anonymous'}`;
  const layerOf = (objects: Unstructured[]): Layer => ({
    ref: digest,
    objects,
    evict: () => cache.delete(key),
  });
  const store = async (objects: Unstructured[]): Promise<Layer> => {
    await cache.set(key, { storedAt: Date.now(), objects } satisfies Cached, TTL_SECONDS);
    return layerOf(objects);
  };

  const load = async (): Promise<Layer> => {
    const cached = await cache.get<Cached>(key);
    if (cached) {
      const isAging = Date.now() - cached.storedAt > (TTL_SECONDS * 1000) / 2;
      return isAging ? store(cached.objects) : layerOf(cached.objects);
    }
    const { pullBlob } = await import('./oci/pull.ts');
    const limit = AbortSignal.timeout(Math.max(0, Math.floor(deadline - Date.now() - REPORTING_MS)));
    const blob = await pullBlob({ repository, digest, credential, signal: AbortSignal.any([signal, limit]) });
    return store(await parseObjects(blob));
  };

  // The runs of one batch often share a layer, and those that wait here then find it in memory.
  const earlier = pulling.get(key);
  if (earlier) return earlier.then(load, load);
  const loading = load().finally(() => pulling.delete(key));
  pulling.set(key, loading);
  return loading;
}
