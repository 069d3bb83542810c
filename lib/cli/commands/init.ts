import { resolve } from 'node:path';
import { printable } from '../../io/text.ts';
import { defineCommand } from '../shell/command.ts';

export default defineCommand({
  summary: 'Scaffold a project with one controller, its test and its CDK app',
  operands: ['DIR'],
  async run([directory = '']) {
    const { scaffold } = await import('../../scaffold/scaffold.ts');
    await scaffold(resolve(directory));
    console.log(
      `Created ${printable(directory)}. In that folder, run:\n\n  npm install\n  npm test\n  npm start`,
    );
  },
});
