// Writes docs/commands.md from the commands' own help.
import { commandNames, helpFor, loadCommand } from '../lib/cli/shell/help.ts';
import { emitDoc } from './generated-doc.ts';

const INTRODUCTION = `# Commands

Run \`npx outboard\` in a clone or in a project that depends on Outboard. Elsewhere npx would fetch a stranger's
package of the same name. After \`eval "$(npx outboard env)"\`, \`outboard\` is on \`PATH\`.

A command finds its deployment by \`--stack\` or \`OUTBOARD_STACK\` and the usual AWS environment, or else uses this
folder's [local runtime](local-runtime.md). Errors go to standard error, with status 1, or 2 for a mistake on the
command line. [Operations](operations.md) shows the commands at work.
`;

const sections = await Promise.all(
  commandNames().map(
    async (name) => `## ${name}\n\n\`\`\`text\n${helpFor(name, await loadCommand(name))}\n\`\`\`\n`,
  ),
);
emitDoc('docs/commands.md', [INTRODUCTION, ...sections].join('\n'));
