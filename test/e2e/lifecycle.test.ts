import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { commandNames } from '../../lib/cli/shell/help.ts';
import { processesUsing, startCommand } from '../support/processes.ts';
import { OUTBOARD, outboard, run } from '../support/run.ts';
import { until } from '../support/until.ts';

const ONLY_MANIFEST = ['-c', 'outboard:controllers=manifest'];
const folders: string[] = [];
const newFolder = () => {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'outboard-cli-'))));
  return folders.at(-1);
};

afterAll(async () => {
  for (const cwd of folders) {
    await outboard(['down'], { cwd });
    rmSync(cwd, { recursive: true, force: true });
  }
});

test('without a terminal, the demo of the default app reaches Ready, repairs a drift and leaves nothing', async () => {
  const cwd = newFolder();
  const { code, stdout, stderr } = await outboard(['demo'], { cwd });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/Ready after .*Drift repaired.*Stopped/s);
  expect(processesUsing(cwd)).toEqual([]);
});

test('two runtimes run side by side; "down" ends one, and killing the other outright leaves no process', async () => {
  const [first, second] = [newFolder(), newFolder()];
  const started = await Promise.all(
    [first, second].map((cwd) => outboard(['up', '--detach', ...ONLY_MANIFEST], { cwd })),
  );
  expect(started).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(await outboard(['up', '--detach'], { cwd: first })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already running'),
  });

  const script = `eval "$("${process.execPath}" "${OUTBOARD}" env)" && cd / && kubectl get manifests && outboard status --json`;
  expect(await run('bash', ['-c', script], { cwd: first, env: { HOME: first } })).toMatchObject({
    code: 0,
    stdout: '[]\n',
  });

  expect((await outboard(['down'], { cwd: first })).code).toBe(0);
  expect(processesUsing(first)).toEqual([]);
  expect((await outboard(['status'], { cwd: second })).code).toBe(0);

  process.kill(JSON.parse(readFileSync(join(second, '.outboard/runtime.json'), 'utf8')).pid, 'SIGKILL');
  await until('its servers are gone', () => processesUsing(second).length === 0);
  expect(await outboard(['env'], { cwd: second })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('run "outboard up"'),
  });
});

test.each(['SIGINT', 'SIGKILL'])('%s during the start leaves no process', async (signal) => {
  const cwd = newFolder();
  const up = startCommand(process.execPath, [OUTBOARD, 'up', '--detach', ...ONLY_MANIFEST], { cwd });
  await until('the API server is starting', () =>
    processesUsing(cwd).some((line) => line.includes('kube-apiserver')),
  );
  up.child.kill(signal);
  expect(await up.exited).not.toBe(0);
  if (signal === 'SIGKILL') await until('the rest has followed', () => processesUsing(cwd).length === 0);
  expect(processesUsing(cwd)).toEqual([]);
});

test("a failed start shows the app's error and leaves no process", async () => {
  const cwd = newFolder();
  writeFileSync(
    join(cwd, 'cdk.json'),
    JSON.stringify({ app: 'sleep 1; echo the app is broken >&2; exit 3' }),
  );
  expect(await outboard(['up', '--detach'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the app is broken'),
  });
  expect(processesUsing(cwd)).toEqual([]);
});

test('help lists every command, and each has its own', async () => {
  const { stdout } = await outboard(['--help']);
  for (const name of commandNames()) expect(stdout).toContain(`\n  ${name} `);
  expect(await outboard(['dlq', 'replay', '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('--dry-run'),
  });
});

test.each([
  [['frobnicate'], 'there is no command "frobnicate"'],
  [['up', '--clusters', 'many'], '--clusters takes a whole number'],
  [['status', '--verbose'], "Unknown option '--verbose'"],
  [['init'], 'DIR is missing'],
])('%j is a usage error', async (args, message) => {
  expect(await outboard(args, { cwd: newFolder() })).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});
