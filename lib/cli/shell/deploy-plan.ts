import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { examinePlan } from '../../deployment/doctor/before-deploy/examine-plan.ts';
import { planOf } from '../../deployment/doctor/before-deploy/plan.ts';
import { type Finding, ok, warning } from '../../deployment/doctor/finding.ts';
import { OUTPUTS } from '../../formats/description.ts';
import { formatAge } from '../../io/text.ts';
import { readAssembly } from '../../local/stack/synth.ts';
import { LocalStack } from '../../local/stack/template.ts';

const FRESH_MS = 15 * 60_000;

/** Checks the account against a cloud assembly, which is exactly what `cdk deploy` would send. */
export async function examineAssembly(directory: string): Promise<Finding[]> {
  const manifest = join(directory, 'manifest.json');
  if (!existsSync(manifest))
    throw new Error(
      `${directory} holds no cloud assembly; run "npx cdk synth" with the settings of the deploy`,
    );
  const { stackName, template, region, assetPath } = readAssembly(directory);
  const url = new LocalStack(stackName, template, '').outputs()[OUTPUTS.description] ?? '';
  const description = JSON.parse(readFileSync(assetPath(new URL(url).pathname.slice(1)) ?? url, 'utf8'));

  const age = Date.now() - statSync(manifest).mtimeMs;
  const detail = `${directory} was synthesized ${formatAge(age)} ago`;
  const verdict = age < FRESH_MS ? ok(detail) : warning(detail, 'run "npx cdk synth" again');
  return [
    { subject: `stack ${stackName}`, check: 'template', ...verdict },
    ...(await examinePlan(planOf(stackName, template, description), { region })),
  ];
}
