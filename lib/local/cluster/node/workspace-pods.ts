import { KubeNode } from '../../../kube/builtin-kinds.ts';
import { type ObjectName, qualifiedName } from '../../../kube/objects.ts';
import { LOOPBACK } from '../../ports.ts';
import type { PodObject } from './container-setup.ts';
import { NODE_NAME, type NodeOptions } from './node.ts';
import { WorkspacePod } from './workspace-pod.ts';

export function isWorkspacePod({ metadata }: PodObject): boolean {
  return metadata.labels?.['auto.pulumi.com/component'] === 'workspace';
}

/** The Pulumi workspace pods that run on the stand-in node. Nothing is loaded or installed before the first. */
export class WorkspacePods {
  readonly #options: NodeOptions;
  readonly #running = new Map<string, { uid: string | undefined; pod: WorkspacePod }>();
  #kubelet: Promise<void> | undefined;

  constructor(options: NodeOptions) {
    this.#options = options;
  }

  seen(object: PodObject): void {
    const { metadata, spec } = object;
    const key = qualifiedName(metadata);
    const running = this.#running.get(key);
    if (running && running.uid === metadata.uid) {
      if (metadata.deletionTimestamp) void running.pod.stop(spec?.terminationGracePeriodSeconds ?? 30);
      return;
    }
    // A deletion can be missed while the watch is down.
    this.deleted(object);
    if (metadata.deletionTimestamp) return;
    this.#kubelet ??= this.#startKubelet().catch((error) => {
      this.#kubelet = undefined;
      if (!this.#options.signal.aborted) console.error('node stand-in: no port-forward:', error);
    });
    this.#running.set(key, { uid: metadata.uid, pod: new WorkspacePod(this.#options, object) });
  }

  deleted({ metadata }: PodObject): void {
    void this.#running.get(qualifiedName(metadata))?.pod.stop(0);
    this.#running.delete(qualifiedName(metadata));
  }

  async #startKubelet(): Promise<void> {
    const { serveKubeletApi } = await import('./kubelet-api.ts');
    const addressOf = (pod: ObjectName): string | undefined =>
      this.#running.get(qualifiedName(pod))?.pod.address;
    const Port = await serveKubeletApi(this.#options, addressOf);
    const status = {
      addresses: [{ type: 'InternalIP', address: LOOPBACK }],
      daemonEndpoints: { kubeletEndpoint: { Port } },
    };
    await this.#options.cluster.client.patch(
      KubeNode,
      { name: NODE_NAME },
      { status },
      { subresource: 'status' },
    );
  }
}
