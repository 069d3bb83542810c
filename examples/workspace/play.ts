import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ClusterRoleBinding, findCondition, ownedBy, Secret, secretText } from 'outboard';
import { Update } from '../../functions/update/kind.ts';
import { Workspace } from '../../functions/workspace/kind.ts';
import type { Play } from '../play.ts';

const play: Play = async ({ directory, start, until }) => {
  const { cluster } = await start({ controllers: ['workspace', 'update'] });
  const { client } = cluster;
  const named = (name: string): { namespace: string; name: string } => ({ namespace: 'default', name });

  // The CLI writes a stack's file beside the program, so it gets a copy.
  const [project, state] = [join(directory, 'project'), join(directory, 'pulumi-state')];
  cpSync(join(import.meta.dirname, 'project'), project, { recursive: true });
  mkdirSync(state);

  console.log('Creating Workspace default/greeter. The first one on a machine installs Pulumi and Python.');
  await client.create(ClusterRoleBinding, {
    metadata: { name: 'default:auth-delegator' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'system:auth-delegator' },
    subjects: [{ kind: 'ServiceAccount', ...named('default') }],
  });
  const workspace = await client.create(Workspace, {
    metadata: named('greeter'),
    spec: {
      local: { dir: project },
      env: [
        { name: 'PULUMI_BACKEND_URL', value: pathToFileURL(state).href },
        { name: 'PULUMI_CONFIG_PASSPHRASE', value: 'for the example' },
        // The program needs only Pulumi's SDK, which is installed.
        { name: 'PIP_NO_INDEX', value: '1' },
      ],
      stacks: [{ name: 'dev', create: true, config: [{ key: 'name', value: 'world' }] }],
    },
  });
  await until('the Workspace is ready', async () => {
    const current = await client.get(Workspace, workspace.metadata);
    const stalled = findCondition(current, 'Stalled');
    if (stalled?.status === 'True') throw new Error(stalled.message);
    return findCondition(current, 'Ready')?.status === 'True';
  });

  console.log('Creating Update default/first');
  await client.create(Update, {
    metadata: { ...named('first'), ownerReferences: [ownedBy(workspace)] },
    spec: { workspaceName: 'greeter', stackName: 'dev', type: 'up' },
  });
  const outputs = await until('"pulumi up" has run, and its outputs are in a Secret', async () => {
    const update = await client.get(Update, named('first'));
    const failed = findCondition(update, 'Failed');
    if (failed?.status === 'True') throw new Error(failed.message);
    return update.status?.outputs;
  });
  await until(
    `Secret ${outputs} has the greeting "hello, world"`,
    async () => secretText(await client.get(Secret, named(outputs)), 'greeting') === '"hello, world"',
  );
};

export default play;
