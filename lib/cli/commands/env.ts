import { delimiter } from 'node:path';
import { runningState, stateDirectory } from '../../deployment/local-state.ts';
import { defineCommand, JSON_FLAG } from '../shell/command.ts';
import { printJson } from '../shell/output.ts';

/** Each would send the SDK to a real account, or past the local endpoint. */
const OVERRIDING = ['AWS_PROFILE', 'AWS_SESSION_TOKEN', 'AWS_IGNORE_CONFIGURED_ENDPOINT_URLS'];

export default defineCommand({
  summary: 'Print shell exports that point kubectl, the AWS SDK and outboard at the local runtime',
  flags: JSON_FLAG,
  async run(_operands, { json }) {
    const state = runningState();
    if (!state?.ready) {
      throw new Error(
        state
          ? 'the local runtime is still starting'
          : `no local runtime in ${stateDirectory()}; run "outboard up"`,
      );
    }
    const { environment, tools } = state.ready;
    const variables = { ...environment, OUTBOARD_DIR: stateDirectory() };
    if (json) return printJson({ ...variables, PATH: [tools, process.env.PATH].join(delimiter) });
    for (const name of OVERRIDING.filter((each) => each in process.env)) console.log(`unset ${name}`);
    for (const [name, value] of Object.entries(variables)) console.log(`export ${name}=${quote(value)}`);
    console.log(`export PATH=${quote(tools)}:"$PATH"`);
  },
});

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
