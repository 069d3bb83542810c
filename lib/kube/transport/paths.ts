import type { Kind, KubeObject } from '../objects.ts';

export type Query = Record<string, string | number | boolean | undefined>;

export interface Address {
  namespace?: string;
  name?: string;
  subresource?: string;
}

export const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

export function groupVersionPath(apiVersion: string): string {
  const parts = apiVersion.split('/');
  if (parts.length > 2) throw new Error(`"${apiVersion}" is not an apiVersion`);
  return `/${parts.length === 2 ? 'apis' : 'api'}/${parts.map(segment).join('/')}`;
}

export function resourcePath(kind: Kind<KubeObject, unknown>, address: Address, query: Query = {}): string {
  const { namespace, name, subresource } = address;
  if (kind.namespaced && name !== undefined && !namespace) {
    throw new Error(`${kind.kind} "${name}" needs a namespace`);
  }
  const scope = kind.namespaced && namespace ? ['namespaces', namespace] : [];
  const parts = [...scope, kind.plural, name, subresource].filter((part) => part !== undefined);
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));
  return `${groupVersionPath(kind.apiVersion)}/${parts.map(segment).join('/')}${search.size ? `?${search}` : ''}`;
}

// An empty name would address the whole collection, and the others another resource.
function segment(text: string): string {
  if (text === '' || text === '.' || text === '..' || text.includes('/')) {
    throw new Error(`"${text}" is not a valid Kubernetes name`);
  }
  return encodeURIComponent(text);
}
