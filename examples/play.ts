import type { ControllerProps } from 'outboard/cdk';
import type { LocalRuntime } from '../lib/local/runtime.ts';

export interface Stage {
  /** A folder that is removed when the play ends. */
  directory: string;
  /** Starts a local runtime with these controllers. It is stopped when the play ends. */
  start(options: {
    controllers: (string | ControllerProps)[];
    clusters?: number;
    spare?: number;
  }): Promise<LocalRuntime>;
  /** Polls until `probe` gives something, then prints the step. A step that never holds fails the play. */
  until<T>(what: string, probe: () => Promise<T | false | undefined>): Promise<T>;
}

/** The default export of an example's `play.ts`. */
export type Play = (stage: Stage) => Promise<void>;
