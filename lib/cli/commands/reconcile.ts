import { Deployment } from '../../deployment/deployment.ts';
import { KeyRemote, reconciledKinds } from '../../deployment/key-remote.ts';
import type { Description } from '../../formats/description.ts';
import type { Key } from '../../formats/message.ts';
import { printable } from '../../io/text.ts';
import { groupKind, qualifiedName } from '../../kube/objects.ts';
import { chooseCluster } from '../shell/choose-cluster.ts';
import { defineCommand, STACK_FLAG, UsageError, wholeNumber } from '../shell/command.ts';
import { type KeyOperand, parseKeyOperand } from '../shell/key-operand.ts';

export default defineCommand({
  summary: 'Send an event for one key, so that it is reconciled now',
  operands: ['CONTROLLER', '[NAMESPACE/]NAME'],
  flags: {
    cluster: { type: 'string', value: 'ID', help: 'the cluster (default: the only one, or local)' },
    kind: {
      type: 'string',
      value: 'KIND',
      help: 'for a controller of several kinds (default: each that fits)',
    },
    wait: { type: 'boolean', help: 'wait for the run, and fail if it fails' },
    timeout: { type: 'string', value: 'SECONDS', help: 'how long --wait waits (default: 120)' },
    ...STACK_FLAG,
  },
  async run([controller = '', keyText = ''], flags) {
    const operand = parseKeyOperand(keyText);
    const seconds = wholeNumber('timeout', flags.timeout ?? '120', 1, 86_400);
    const deployment = await Deployment.fromFlags(flags);
    const remote = new KeyRemote(deployment, controller);
    const description = await deployment.describe();

    for (const key of keysOf(description, controller, operand, flags)) {
      const subject = printable(`${key.kind} ${qualifiedName(key)} in cluster ${key.cluster}`);
      if (!flags.wait) {
        await remote.wake(key);
        console.log(`Sent an event for ${subject}.`);
        continue;
      }
      const item = await remote.run(key, seconds);
      if (!item) throw new Error(`${subject} did not run within ${seconds} s; try "outboard doctor"`);
      if (item.failures > 0) throw new Error(`run ${item.completed} of ${subject} failed: ${item.lastError}`);
      console.log(item.gone ? `There is no ${subject}.` : `Run ${item.completed} of ${subject} succeeded.`);
    }
  },
});

function keysOf(
  description: Description,
  controller: string,
  { namespace, name }: KeyOperand,
  flags: { cluster?: string; kind?: string },
): Key[] {
  const cluster = chooseCluster(description, flags.cluster).id;
  const kinds = reconciledKinds(description, controller);
  const wanted = flags.kind?.toLowerCase();
  const named = kinds.filter(
    (kind) => !wanted || [kind.kind, groupKind(kind)].some((each) => each.toLowerCase() === wanted),
  );
  if (named.length === 0)
    throw new UsageError(
      `${controller} reconciles ${kinds.map(({ kind }) => kind).join(', ')}, not ${flags.kind}`,
    );
  const fitting = named.filter(({ namespaced }) => namespaced || !namespace);
  if (fitting.length === 0) throw new UsageError(`a ${named[0]?.kind} has no namespace; write only its name`);
  return fitting.map((kind) => ({
    cluster,
    kind: groupKind(kind),
    namespace: kind.namespaced ? (namespace ?? 'default') : '',
    name,
  }));
}
