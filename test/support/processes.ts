import { spawn } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { NotYet, until } from './until.ts';

/** The command lines of the processes that mention a folder, or that run in it. Linux only. */
export function processesUsing(folder: string): string[] {
  return readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap((pid) => {
      try {
        const line = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
        // It has exited: the kernel frees a process's memory, and so its command line, before its folder.
        if (!line) return [];
        return `${line} ${readlinkSync(`/proc/${pid}/cwd`)}`.includes(folder) ? [line] : [];
      } catch {
        return [];
      }
    });
}

/** Starts a command that stays up, and lets a test wait for what it prints. */
export function startCommand(program: string, args: string[], options) {
  const child = spawn(program, args, {
    ...options,
    env: { ...process.env, ...options.env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  return {
    child,
    exited: new Promise((resolve) => child.on('close', resolve)),
    /** Waits for text that was printed after the last match. */
    async printed(text: string) {
      await until(
        `it prints "${text}"`,
        () => output.includes(text) || Promise.reject(new NotYet(output)),
        180_000,
      );
      output = output.slice(output.indexOf(text) + text.length);
    },
  };
}
