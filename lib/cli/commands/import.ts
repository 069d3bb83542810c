import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { connectAsUser } from '../../deployment/user-cluster.ts';
import { printable } from '../../io/text.ts';
import { CustomResourceDefinition } from '../../kube/builtin-kinds.ts';
import { Client } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { defineCommand, UsageError } from '../shell/command.ts';
import { objectsIn, readManifestFile } from '../shell/manifest-input.ts';

export default defineCommand({
  summary: "Write a module of typed kinds from another project's CRDs",
  operands: ['[FILE...]'],
  flags: {
    'from-cluster': {
      type: 'string',
      value: 'NAME',
      help: 'read this CRD, or all of this API group, from the cluster',
    },
    context: { type: 'string', value: 'NAME', help: "kubectl's context for that (default: the current one)" },
    'api-version': { type: 'string', value: 'VERSION', help: 'such as v1beta1 (default: the stored one)' },
    out: {
      type: 'string',
      short: 'o',
      value: 'FILE',
      help: 'the module to write (default: standard output)',
    },
  },
  async run(files, { 'from-cluster': name, context, 'api-version': version, out }) {
    if (files.length > 0 === Boolean(name)) throw new UsageError('give either files or --from-cluster');
    const { isImportedModule, kindsModule } = await import('../../scaffold/import-kinds.ts');
    if (out && existsSync(out) && !isImportedModule(readFileSync(out, 'utf8')))
      throw new Error(`${out} exists, and this command did not write it`);

    const objects = name ? await crdsNamed(name, context) : [];
    for (const file of files) objects.push(...(await objectsIn(file, await readManifestFile(file))));
    const text = await kindsModule(objects, version);
    if (!out) return void process.stdout.write(text);
    mkdirSync(dirname(out), { recursive: true });
    writeFileSync(out, text);
    console.log(`Wrote ${printable(out)}`);
  },
});

async function crdsNamed(name: string, context: string | undefined): Promise<KubeObject[]> {
  const client = new Client(await connectAsUser(context));
  const found = (await client.listMetadata(CustomResourceDefinition))
    .map(({ metadata }) => metadata)
    .filter((crd) => crd.name === name || crd.name.slice(crd.name.indexOf('.') + 1) === name);
  if (found.length === 0)
    throw new Error(`the cluster has no CRD or API group "${name}"; see "kubectl get crds"`);
  return Promise.all(found.map((crd) => client.get(CustomResourceDefinition, crd)));
}
