/** How functions reach a cluster. The list is part of each bundle, since an environment holds only 4 KB. */
export type ClusterConfig = { id: string; labels?: Record<string, string> } & (
  | { eks: { name: string; region?: string }; kubeconfigSecretPrefix?: undefined }
  | { eks?: undefined; kubeconfigSecretPrefix: string }
);

/** Each controller has a kubeconfig of its own, so that it acts as its own identity. */
export function kubeconfigSecretName(prefix: string, controller: string): string {
  return `${prefix}/${controller}`;
}
