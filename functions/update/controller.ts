// The Pulumi operator's Update: runs one Pulumi operation through a Workspace's agent, and reports its result.

import {
  allow,
  defineController,
  generationChanged,
  type ObjectName,
  ownerReferencesChanged,
  Pod,
  type RunContext,
  Secret,
} from 'outboard';
import { agentAccess } from '../workspace/agents.ts';
import { FIELD_MANAGER, WORKSPACE_PARTS, Workspace, workspaceOfPod } from '../workspace/kind.ts';
import { begin } from './begin.ts';
import { claimOf } from './claim.ts';
import { Update } from './kind.ts';
import { resume } from './operation.ts';
import { updatesIn } from './queue.ts';
import { retire } from './retire.ts';
import { isComplete } from './states.ts';

const { agents, rules } = agentAccess('update');

async function concerned(workspace: ObjectName, { client }: RunContext): Promise<ObjectName[]> {
  return (await updatesIn(workspace, client)).map(({ metadata }) => metadata);
}

export default defineController({
  name: 'update',
  for: Update,
  when: [generationChanged, ownerReferencesChanged],
  watches: [
    { kind: Workspace, map: concerned },
    { kind: Pod, selector: WORKSPACE_PARTS, map: (pod, context) => concerned(workspaceOfPod(pod), context) },
  ],
  installs: [Workspace],
  rules: [...rules, allow(Update, ['patch', 'delete']), allow(Workspace, ['get']), allow(Secret, ['create'])],
  fieldManager: `${FIELD_MANAGER}/update-status`,
  eventSource: 'update-controller',
  reconcileDeleting: true,
  timeoutSeconds: 60,

  async reconcile(update, context) {
    if (isComplete(update)) return retire(update, context);
    const claim = claimOf(update);
    const result = await (claim ? resume(update, claim, context, agents) : begin(update, context, agents));
    return isComplete(update) ? retire(update, context) : result;
  },
});
