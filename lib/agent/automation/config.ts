import { readFile } from 'node:fs/promises';
import type { ConfigItem } from '../../../proto/index.ts';
import { messageOf } from '../../kube/errors.ts';
import { AgentError } from '../errors.ts';

export interface ConfigCommand {
  args: string[];
  secrets: string[];
}

interface Setting {
  namespace: string;
  name: string;
  path: boolean;
  secret: boolean;
  text: string;
  /** Set for a structured value only. */
  objectValue?: unknown;
}

/** Linux refuses a longer argument. */
const MAX_ARGUMENT_BYTES = 128 * 1024 - 1;

/** The one CLI call that adds these items to a stack's configuration. */
export async function configCommand(project: string, items: ConfigItem[]): Promise<ConfigCommand> {
  const given = await Promise.all(items.map((item) => resolve(project, item)));
  // The last value of a key wins. Left to itself, the CLI would set the secret ones last.
  const settings = [...new Map(given.map((setting) => [pathOf(setting), setting])).values()];
  const isStructured = settings.some(({ objectValue }) => objectValue !== undefined);
  return {
    args: ['config', 'set-all', ...(isStructured ? [asJson(settings)] : ['--path', ...settings.map(asPair)])],
    secrets: settings.filter(({ secret }) => secret).map(({ text }) => text),
  };
}

function pathOf({ namespace, name, path }: Setting): string {
  const isPath = path ? /[.[]/.test(name) : /^\[".*"\]$/s.test(name);
  return `${namespace}:${isPath ? name : `[${JSON.stringify(name)}]`}`;
}

function asPair(setting: Setting): string {
  const { name, secret, text } = setting;
  return fitting(`--${secret ? 'secret' : 'plaintext'}=${pathOf(setting)}=${text}`, `config "${name}"`);
}

function asJson(settings: Setting[]): string {
  const entries = settings.map(({ namespace, name, text, objectValue, secret }) => [
    `${namespace}:${name}`,
    { value: text, objectValue, secret },
  ]);
  return fitting(`--json=${JSON.stringify(Object.fromEntries(entries))}`, 'structured config');
}

function fitting(argument: string, what: string): string {
  if (Buffer.byteLength(argument) > MAX_ARGUMENT_BYTES) throw invalid(`${what} is over 128 KiB`);
  // Node's own refusal would quote the value.
  if (argument.includes('\0')) throw invalid(`${what} holds a NUL character`);
  return argument;
}

async function resolve(project: string, item: ConfigItem): Promise<Setting> {
  const { key, path = false, secret = false } = item;
  const colon = key.indexOf(':');
  const setting = {
    namespace: colon < 0 ? project : key.slice(0, colon),
    name: key.slice(colon + 1),
    path,
    secret,
  };
  if (setting.name === '' || key.includes('=')) throw invalid(`"${key}" is not a config key`);
  const value = await readValue(item);
  if (typeof value === 'string' && !item.valueFrom?.json) return { ...setting, text: value };
  // Structured config has no paths, so a null must not make the whole call structured.
  if (value === null && !item.valueFrom) return { ...setting, text: 'null' };
  if (path) throw invalid(`config "${key}" has a structured value, so it cannot be a path`);
  return { ...setting, text: JSON.stringify(value), objectValue: value };
}

async function readValue({ key, value, valueFrom }: ConfigItem): Promise<unknown> {
  let text: string | undefined;
  if (valueFrom?.env !== undefined) {
    text = process.env[valueFrom.env];
    if (text === undefined) throw invalid(`config "${key}": the variable ${valueFrom.env} is not set`);
  } else if (valueFrom?.path !== undefined) {
    text = await readFile(valueFrom.path, 'utf8').catch((error) => {
      throw invalid(`config "${key}": ${messageOf(error)}`);
    });
  } else if (value === undefined) {
    throw invalid(`config "${key}" has no value`);
  } else {
    return value;
  }
  try {
    return valueFrom.json ? JSON.parse(text) : text;
  } catch {
    throw invalid(`config "${key}" is not valid JSON`);
  }
}

function invalid(message: string): AgentError {
  return new AgentError('INVALID_ARGUMENT', message);
}
