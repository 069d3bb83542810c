import { existsSync, watch } from 'node:fs';
import { dirname, join } from 'node:path';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SqsQueue } from '../../aws/sqs-queue.ts';
import { listKeys } from '../../deployment/key-status.ts';
import { messageOf } from '../../kube/errors.ts';
import type { LocalRuntime, RuntimeOptions } from '../runtime.ts';
import { type Recipe, readRecipes, rebundle, sourcesOf } from './rebundle.ts';

/** An editor's save is often several events. */
const QUIET_MS = 40;
/** The slow path waits this long, so that it does not take the processor from the runs of the new code. */
const REDEPLOY_DELAY_MS = 1_500;

/**
 * Reloads on a change of source, in two steps. The changed controllers are bundled again and their keys
 * run at once. Then the app is synthesized and deployed, for changes to schemas, routes, rules and settings.
 */
export function watchProject(
  runtime: LocalRuntime,
  options: RuntimeOptions,
  say: (line: string) => void,
): void {
  const assembly = join(options.directory, 'data', 'cdk.out');
  const watched = new Set<string>();
  const changed = new Set<string>();
  const inputs = new Map<string, Set<string>>();
  let reloadTimer: NodeJS.Timeout | undefined;
  let redeployTimer: NodeJS.Timeout | undefined;
  let turn = Promise.resolve();
  let builds = 0;

  // In turns, or a synth of older code could land on top of newer.
  const enqueue = (onFailure: string, task: () => Promise<void>): void => {
    turn = turn.then(task).catch((error) => say(`${onFailure}:\n${messageOf(error)}`));
  };
  const deployed = (): Recipe[] =>
    readRecipes(assembly).filter(({ controller }) =>
      runtime.deployment.controllers.some(({ name }) => name === controller),
    );

  const follow = (): void => {
    for (const { controller } of deployed())
      inputs.set(controller, sourcesOf(runtime.eventSource(controller).target.spec.codeDirectory));
    const folders = [...inputs.values()].flatMap((files) => [...files].map(dirname));
    for (const folder of [options.projectDirectory, join(options.projectDirectory, 'cdk'), ...folders]) {
      if (watched.has(folder) || !existsSync(folder)) continue;
      watched.add(folder);
      // Folders, since many editors save by replacing the file.
      watch(folder, (_event, file) => {
        if (!file || !/^[^.].*\.([cm]?[jt]s|json)$/.test(file)) return;
        changed.add(join(folder, file));
        clearTimeout(reloadTimer);
        clearTimeout(redeployTimer);
        reloadTimer = setTimeout(
          () => enqueue('The reload failed; the last good code keeps running', reload),
          QUIET_MS,
        );
      }).on('error', () => watched.delete(folder));
    }
  };

  const reload = async (): Promise<void> => {
    const files = [...changed];
    for (const recipe of deployed().filter(({ controller }) =>
      files.some((file) => inputs.get(controller)?.has(file)),
    )) {
      const began = Date.now();
      const { target } = runtime.eventSource(recipe.controller);
      const codeDirectory = join(assembly, `reload.${builds++}`);
      rebundle(recipe, target.spec.codeDirectory, codeDirectory);
      const previous = target.spec.codeDirectory;
      // The controller's other functions share its bundle.
      for (const each of runtime.lambda.functions.values())
        if (each.spec.codeDirectory === previous) each.recycle({ ...each.spec, codeDirectory });
      await wakeAll(runtime, recipe.controller);
      say(`Reloaded ${recipe.controller} in ${Date.now() - began} ms`);
    }
    // Kept until now, so that after a failed build any later save tries these again.
    for (const file of files) changed.delete(file);
    follow();
    clearTimeout(redeployTimer);
    redeployTimer = setTimeout(
      () => enqueue('The deploy failed; reloaded code runs with the last good CRDs and settings', redeploy),
      REDEPLOY_DELAY_MS,
    );
  };

  const redeploy = async (): Promise<void> => {
    await runtime.redeploy();
    follow();
    say('Deployed schemas, routes, rules and settings');
  };

  follow();
}

async function wakeAll({ deployment }: LocalRuntime, controller: string): Promise<void> {
  const { queueUrl, deadLetterUrl } = deployment.controller(controller);
  const keys = (await listKeys(deployment, controller)).map(({ cluster, kind, namespace, name }) => ({
    cluster,
    kind,
    namespace,
    name,
    source: 'command',
  }));
  await new SqsQueue(new SQSClient(deployment.aws), queueUrl, deadLetterUrl).sendEvents(keys);
}
