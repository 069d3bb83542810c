import { defineCommand, UsageError } from '../shell/command.ts';

// The launcher runs the program itself, to spare a process. This module is its help.
export default defineCommand({
  summary: 'Run a program with Node 24 first on its PATH, installing Node 24 if need be',
  operands: ['PROGRAM', '[ARG...]'],
  async run() {
    throw new UsageError('PROGRAM must come first');
  },
});
