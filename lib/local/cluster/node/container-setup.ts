import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigMap, type Pod, Secret } from '../../../kube/builtin-kinds.ts';
import type { Client } from '../../../kube/client.ts';
import type { ObjectOf } from '../../../kube/objects.ts';

export type PodObject = ObjectOf<typeof Pod>;
export type Container = NonNullable<PodObject['spec']>['containers'][number];
type EnvSource = NonNullable<NonNullable<Container['env']>[number]['valueFrom']>;

export interface Invocation {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
}

/** What the kubelet does before it starts a container, with folders in place of mounts. */
export class ContainerSetup {
  readonly #client: Client;
  readonly #pod: PodObject;
  readonly #directory: string;

  constructor(client: Client, pod: PodObject, directory: string) {
    this.#client = client;
    this.#pod = pod;
    this.#directory = directory;
  }

  /** A Secret or ConfigMap volume gets its files, and any other kind is an empty folder. */
  async createVolumes(): Promise<void> {
    for (const { name, secret, configMap } of this.#pod.spec?.volumes ?? []) {
      const folder = join(this.#directory, 'volumes', name);
      mkdirSync(folder, { recursive: true });
      const source = secret ?? configMap;
      if (!source) continue;
      const data = await this.#read(secret ? 'secret' : 'configmap', {
        ...source,
        name: secret?.secretName ?? configMap?.name,
      });
      for (const { key, path } of source.items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), data[key] ?? '');
      }
    }
  }

  async invocationOf(container: Container): Promise<Invocation> {
    const { command = [], args = [], workingDir, envFrom = [] } = container;
    const env: Record<string, string> = {};
    const resolve = (text: string): string => this.#relocate(expand(text, env), container);
    for (const { prefix = '', secretRef, configMapRef } of envFrom) {
      const data = await this.#read(secretRef ? 'secret' : 'configmap', secretRef ?? configMapRef ?? {});
      for (const [key, value] of Object.entries(data)) env[prefix + key] = value;
    }
    for (const { name, value = '', valueFrom } of container.env ?? []) {
      const found = valueFrom ? await this.#valueOf(valueFrom) : resolve(value);
      if (found !== undefined) env[name] = found;
    }
    return {
      argv: [...command, ...args].map(resolve),
      cwd: workingDir ? resolve(workingDir) : this.#directory,
      env,
    };
  }

  /** With no mount namespace, a mount path at the start of a word is rewritten to its volume's folder. */
  #relocate(text: string, container: Container): string {
    const { initContainers = [], containers = [] } = this.#pod.spec ?? {};
    // A container may name a path that only another mounts, as a local source's link does.
    const mounts = [...initContainers, ...containers, container].flatMap(
      ({ volumeMounts = [] }) => volumeMounts,
    );
    const folders = new Map(
      mounts.map(({ name, mountPath, subPath = '' }) => [
        mountPath.replace(/\/$/, ''),
        join(this.#directory, 'volumes', name, subPath),
      ]),
    );
    return text.replace(/(?<=^|[\s="']|file:\/\/)\/[^\s"']+/g, (path) => {
      const [mount] = [...folders.keys()]
        .filter((each) => `${path}/`.startsWith(`${each}/`))
        .sort()
        .reverse();
      return mount ? folders.get(mount) + path.slice(mount.length) : path;
    });
  }

  async #valueOf({ secretKeyRef, configMapKeyRef, fieldRef }: EnvSource): Promise<string | undefined> {
    const selector = secretKeyRef ?? configMapKeyRef;
    if (!selector) {
      const { metadata, spec } = this.#pod;
      const fields: Record<string, string | undefined> = {
        'metadata.name': metadata.name,
        'metadata.namespace': metadata.namespace,
        'spec.serviceAccountName': spec?.serviceAccountName,
      };
      return fieldRef && fields[fieldRef.fieldPath];
    }
    const kind = secretKeyRef ? 'secret' : 'configmap';
    const value = (await this.#read(kind, selector))[selector.key];
    if (value === undefined && !selector.optional)
      throw new Error(`${kind} "${selector.name}" has no key ${selector.key}`);
    return value;
  }

  async #read(
    kind: 'secret' | 'configmap',
    { name = '', optional }: { name?: string; optional?: boolean },
  ): Promise<Record<string, string>> {
    const key = { namespace: this.#pod.metadata.namespace, name };
    const found = await (kind === 'secret'
      ? this.#client.find(Secret, key)
      : this.#client.find(ConfigMap, key));
    if (!found && !optional) throw new Error(`${kind} "${name}" not found`);
    const decode = (value: string): string =>
      kind === 'secret' ? Buffer.from(value, 'base64').toString() : value;
    return Object.fromEntries(
      Object.entries(found?.data ?? {}).map(([field, value]) => [field, decode(value)]),
    );
  }
}

/** Kubernetes' `$(NAME)` references. An unknown one stays as it is. */
function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (whole, name?: string) => (name ? (env[name] ?? whole) : '$'));
}
