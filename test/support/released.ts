import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './run.ts';

export const releasedPath = (path: string) => join(ROOT, 'test/released', path);

export const recorded = (name: string) =>
  JSON.parse(readFileSync(releasedPath(`fixtures/${name}.json`), 'utf8'));

/** As the SDK takes them: JSON holds binary attributes in base64. */
export const recordedItems = () =>
  recorded('table-items').map((item) =>
    item.data ? { ...item, data: { B: Buffer.from(item.data.B, 'base64') } } : item,
  );
