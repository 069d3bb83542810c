import { dump } from 'js-yaml';
import { manifestFor, pushLayer } from '../../declarative/source/push-layer.ts';
import { runningState } from '../../deployment/local-state.ts';
import { defineCommand } from '../shell/command.ts';
import { MANIFEST_FLAGS, manifestName, objectsIn, readManifestFile } from '../shell/manifest-input.ts';

export default defineCommand({
  summary: 'Push a manifest as an OCI layer and print the Manifest that installs it',
  operands: ['FILE', 'REPOSITORY'],
  flags: {
    ...MANIFEST_FLAGS,
    force: { type: 'boolean', help: 'push a file that is empty, or that the controller would refuse' },
  },
  async run([file = '', repository = ''], flags) {
    const { name, namespace } = manifestName(flags);
    const content = await readManifestFile(file);
    // An empty file is more often a failed command in a pipe than a wish to prune everything.
    if (!flags.force && (await objectsIn(file, content)).length === 0)
      throw new Error(`${file} holds no objects, so it would prune them all; pass --force if that is meant`);
    const registry = process.env.OUTBOARD_REGISTRY || runningState()?.ready?.environment.OUTBOARD_REGISTRY;
    if (!registry) throw new Error('no registry: set OUTBOARD_REGISTRY, or run "outboard up"');
    const layer = await pushLayer(registry, repository, content);
    process.stdout.write(dump(manifestFor(name, layer, namespace), { lineWidth: -1 }));
  },
});
