import type { z } from 'zod';

/** Parses a setting that may come from untyped context. The error names the setting and each bad field. */
export function checked<T>(setting: string, schema: z.ZodType<T>, value: unknown, example: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) =>
    [path.join('.'), message].filter(Boolean).join(': '),
  );
  throw new Error(`${setting} is wrong (${problems.join('; ')}); write it like ${example}`);
}
