import { writeFileSync } from 'node:fs';
import type { Construct } from 'constructs';
import { resolveSettings, type Settings } from '../../lib/controller/settings.ts';
import type { LoadedController } from './controllers.ts';

/** The context key with which a command asks an app for its controllers. Its value is the file for the answer. */
export const LISTING_CONTEXT = 'outboard:listControllersTo';

export interface ListedController {
  name: string;
  /** The path of its module. */
  entry: string;
  settings: Settings;
  environment: Record<string, string>;
}

/** If the app was asked only for its controllers, answers and ends it, which spares bundling them all. */
export function answerListing(scope: Construct, controllers: readonly LoadedController[]): void {
  const file: string | undefined = scope.node.tryGetContext(LISTING_CONTEXT);
  if (!file) return;
  const listed = controllers.map(({ controller, entry, environment = {}, ...given }): ListedController => {
    const overrides = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
    // A token has no value until it is deployed.
    const known = Object.entries(environment).filter(([, value]) => !value.includes('${Token['));
    const settings = resolveSettings(controller.name, { ...controller.options, ...overrides });
    return { name: controller.name, entry, settings, environment: Object.fromEntries(known) };
  });
  writeFileSync(file, JSON.stringify(listed));
  process.exit(0);
}
