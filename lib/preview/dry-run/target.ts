/** What a request's path is about. */
export interface RequestTarget {
  apiVersion: string;
  /** Empty for the core group. */
  group: string;
  plural: string;
  namespace?: string;
  name?: string;
  subresource?: string;
  query: URLSearchParams;
}

/** What a path under `namespaces/NAME` may be besides a collection. */
const NAMESPACE_SUBRESOURCES = ['status', 'finalize'];

/** Reads a path as the API server does. Undefined for one that names no resource, such as discovery's. */
export function targetOf(path: string): RequestTarget | undefined {
  const url = new URL(`https://cluster${path}`);
  const [root, ...segments] = url.pathname.split('/').filter(Boolean).map(decodeURIComponent);
  if (root !== 'api' && root !== 'apis') return undefined;
  const apiVersion = segments.splice(0, root === 'api' ? 1 : 2).join('/');
  const isScoped =
    segments[0] === 'namespaces' &&
    segments[2] !== undefined &&
    !NAMESPACE_SUBRESOURCES.includes(segments[2]);
  const namespace = isScoped ? segments.splice(0, 2)[1] : undefined;
  const [plural, name, ...rest] = segments;
  if (!plural) return undefined;
  const group = root === 'api' ? '' : (apiVersion.split('/')[0] ?? '');
  const subresource = rest.join('/') || undefined;
  return { apiVersion, group, plural, namespace, name, subresource, query: url.searchParams };
}

export function pathOf({
  apiVersion,
  group,
  plural,
  namespace,
  name,
  subresource,
  query,
}: RequestTarget): string {
  const scope = namespace === undefined ? [] : ['namespaces', namespace];
  const segments = [group ? 'apis' : 'api', ...apiVersion.split('/'), ...scope, plural, name, subresource];
  const path = segments.filter((segment) => segment !== undefined).map(encodeURIComponent);
  return `/${path.join('/')}${query.size > 0 ? `?${query}` : ''}`;
}

/** An object's identity across the versions of its kind. */
export function idOf({ group, plural, namespace = '', name }: Omit<RequestTarget, 'query'>): string {
  return `${group}/${plural}/${namespace}/${name}`;
}
