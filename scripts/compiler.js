import { fileURLToPath } from 'node:url';

/** The native compiler, for its speed. TypeScript 6 stays beside it for its API, which Pulumi and the API report use. */
export const TSC = fileURLToPath(new URL('bin/tsc', import.meta.resolve('typescript-native/package.json')));
