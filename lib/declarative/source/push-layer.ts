import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { messageOf } from '../../kube/errors.ts';
import type { Unstructured } from '../../kube/objects.ts';
import { isCompressed } from './input/unpack.ts';
import { parseRepository } from './oci/reference.ts';

export interface PushedLayer {
  repo: string;
  name: string;
  ref: string;
}

/** Pushes a manifest as the one layer of an OCI artifact, to a registry that needs no credentials. */
export async function pushLayer(registry: string, repository: string, content: Buffer): Promise<PushedLayer> {
  const { origin, path } = parseRepository(`${registry}/${repository}`);
  const base = `${origin}/v2/${path}`;
  const call = async (
    method: string,
    url: string | URL,
    body?: Buffer,
    type = 'application/octet-stream',
  ): Promise<Response> => {
    const response = await fetch(url, { method, body, headers: { 'content-type': type } }).catch((error) => {
      throw new Error(`cannot reach registry ${registry}: ${messageOf(error.cause ?? error)}`);
    });
    if (response.status === 401 || response.status === 403)
      throw new Error(
        `registry ${registry} needs credentials; push the file with a client such as oras or crane`,
      );
    if (!response.ok)
      throw new Error(
        `registry ${registry} answered ${response.status}: ${(await response.text()).trim().slice(0, 300)}`,
      );
    return response;
  };
  const upload = async (
    mediaType: string,
    blob: Buffer,
  ): Promise<{ mediaType: string; digest: string; size: number }> => {
    const digest = `sha256:${createHash('sha256').update(blob).digest('hex')}`;
    const target = new URL(
      (await call('POST', `${base}/blobs/uploads/`)).headers.get('location') ?? '',
      base,
    );
    target.searchParams.set('digest', digest);
    await call('PUT', target, blob);
    return { mediaType, digest, size: blob.length };
  };
  const layer = await (isCompressed(content)
    ? upload('application/octet-stream', content)
    : upload('application/x-yaml+gzip', gzipSync(content)));
  const config = await upload('application/vnd.oci.empty.v1+json', Buffer.from('{}'));
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const manifest = {
    schemaVersion: 2,
    mediaType,
    artifactType: 'application/x-yaml',
    config,
    layers: [layer],
  };
  await call(
    'PUT',
    `${base}/manifests/${layer.digest.replace(':', '-')}`,
    Buffer.from(JSON.stringify(manifest)),
    mediaType,
  );
  return { repo: registry, name: repository, ref: layer.digest };
}

export function manifestFor(name: string, layer: PushedLayer, namespace = 'default'): Unstructured {
  return {
    apiVersion: 'operator.kyma-project.io/v1beta2',
    kind: 'Manifest',
    metadata: { name, namespace },
    spec: { remote: false, install: { name: 'raw-manifest', source: { ...layer, type: 'oci-ref' } } },
  };
}
