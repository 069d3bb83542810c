import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ensureTools } from '../../lib/toolchain/tools.js';
import { git } from './git.ts';
import { ROOT, run } from './run.ts';
import { until } from './until.ts';

export const FIXTURES = join(ROOT, 'test/fixtures/workspace');
export const PROJECT = join(FIXTURES, 'project');

const pulumiFolder = await ensureTools('pulumiPython');

/** A file backend, a copy of the fixture project in a git repository, and the files that steer its program. */
export class PulumiSite {
  readonly directory: string;
  readonly env: Record<string, string>;

  constructor(parent: string) {
    this.directory = mkdtempSync(join(parent, 'site-'));
    for (const folder of ['state', 'control']) mkdirSync(this.path(folder));
    cpSync(PROJECT, this.project, { recursive: true });
    this.env = {
      PATH: [pulumiFolder, dirname(process.execPath), '/usr/bin', '/bin'].join(delimiter),
      PYTHONDONTWRITEBYTECODE: '1',
      // Any project finds the stand-in for pip. The real one would upgrade the shared toolchain under other tests.
      PYTHONPATH: PROJECT,
      CONTROL: this.path('control'),
      PULUMI_HOME: this.path('home'),
      PULUMI_BACKEND_URL: pathToFileURL(this.path('state')).href,
      PULUMI_CONFIG_PASSPHRASE: 'correct horse',
      PULUMI_SKIP_UPDATE_CHECK: 'true',
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
    };
  }

  path(...parts: string[]) {
    return join(this.directory, ...parts);
  }

  get project() {
    return this.path('repository', 'infra');
  }

  /** Commits the project, and returns a Workspace's `git` for it. */
  commit() {
    const repository = this.path('repository');
    git(repository, 'init', '--quiet', '--initial-branch=main');
    git(repository, 'add', '.');
    git(repository, 'commit', '--quiet', '--allow-empty', '--message=project');
    return { url: pathToFileURL(repository).href, ref: git(repository, 'rev-parse', 'HEAD'), dir: 'infra' };
  }

  /** For instance `hold up dev`, `fail install` with the error's text, or `bulk dev` with a size. */
  set(control: string, content = '') {
    writeFileSync(this.path('control', control), content);
  }

  unset(control: string) {
    rmSync(this.path('control', control));
  }

  get journal() {
    const path = this.path('control', 'journal');
    return existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
  }

  count(line: string) {
    return this.journal.filter((each) => each === line).length;
  }

  reaches(line: string, times = 1) {
    return until(`the program's journal has "${line}"`, () => this.count(line) >= times, 150_000);
  }

  locks(stack: string) {
    const folder = this.path('state/.pulumi/locks/organization/shop', stack);
    return existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.json')) : [];
  }

  /** The CLI itself, as a user would run it beside the workspace. */
  pulumi(...args: string[]) {
    return run(join(pulumiFolder, 'pulumi'), ['--non-interactive', ...args], {
      cwd: this.project,
      env: this.env,
    });
  }

  async json(...args: string[]) {
    return JSON.parse((await this.pulumi(...args, '--json')).stdout);
  }
}
