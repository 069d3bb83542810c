import { parseObjects } from 'outboard/declarative';
import { expect, test } from 'vitest';
import { toYaml } from '../../lib/cli/shell/yaml-output.ts';

test('printed text stays text for kubectl, and numbers stay numbers', async () => {
  const spec = { text: ['0X1F', '0B1', '0O7', '-0X_1', '1e3', 'y', 'a\nb'], '0X1F': [31, 1.5, true] };
  const object = { apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name: 'a' }, spec };
  expect(await parseObjects(Buffer.from(toYaml(object)))).toEqual([object]);
});
