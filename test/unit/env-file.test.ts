// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the env file's own variables
import { expect, test } from 'vitest';
import { parseEnvFile } from '../../lib/agent/automation/env-file.ts';

// Each value is what godotenv 1.5.1 reads, but for the last two: it ends those in a backslash, or refuses them.
test.each([
  ['V=abc#def', 'abc#def'],
  ['V=#abc', '#abc'],
  ['V=abc # one # two', 'abc # one'],
  ['export V = a b ', 'a b'],
  ['V: yaml', 'yaml'],
  ['V=', ''],
  ['V=first\r\n# a comment\r\n\r\nV=last', 'last'],
  ['A=1\nV=${A}/x $A $UNSET $PATH.', '1/x 1  .'],
  ['A=1\nV=\\$A $a $ $(A)', '$A $a $ $(A)'],
  ["A=1\nV='$A \\n # x'", '$A \\n # x'],
  ['A=1\nV="$A \\$A \\n # x" # y', '1 $A \n # x'],
  ['V="two\nlines"', 'two\nlines'],
  ['V={"a":"b"}', '{"a":"b"}'],
  ['V="say \\"hi\\" now"', 'say "hi" now'],
  ['V="say \\"hi\\""', 'say "hi"'],
  ['\uFEFFV=marked', 'marked'],
])('%j is read as %j', (text, value) => {
  expect(parseEnvFile(text).V).toBe(value);
});

test.each([
  ['A=1\nV="s3cret', 'line 2 of the env file: expected a closing quote'],
  ['A=1\n\ns3cret\nB=2', 'line 3 of the env file: expected KEY=value'],
])('%j is refused by its line, without its text', (text, message) => {
  expect(() => parseEnvFile(text)).toThrow(new Error(message));
});
