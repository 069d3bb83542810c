// The Pulumi Kubernetes Operator reads `$PULUMI_ENV` with godotenv. Node's `parseEnv` and the dotenv package
// speak another dialect, in which the passphrase `abc#def` is `abc`.

const BLANK = /(?:\s|#.*)*/y;
const ASSIGNMENT = /(?:export[ \t]+)?([\p{L}\p{N}_.]+)[ \t]*[=:][ \t]*/uy;
/** A quoted value may span lines. */
const VALUE = /"((?:[^"\\]|\\[\s\S])*)"|'((?:[^'\\]|\\[\s\S])*)'|(?!["'])([^\r\n]*)/y;
/** Only names in capitals are variables. */
const VARIABLE = /\\\$|\$\{?([A-Z0-9_]+)\}?/g;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r' };

/** Reads `KEY=value` lines. An error names the line and never quotes it. */
export function parseEnvFile(content: string): Record<string, string> {
  const text = content.replaceAll('\r\n', '\n');
  const variables = new Map<string, string>();
  let at = 0;
  const take = (pattern: RegExp, expected: string): RegExpExecArray => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match)
      throw new Error(`line ${text.slice(0, at).split('\n').length} of the env file: expected ${expected}`);
    at = pattern.lastIndex;
    return match;
  };
  // Only the file's earlier lines count, not the environment.
  const expand = (value: string): string =>
    value.replace(VARIABLE, (_match, name?: string) => (name ? (variables.get(name) ?? '') : '$'));

  for (take(BLANK, 'a line'); at < text.length; take(BLANK, 'a line')) {
    const [, name = ''] = take(ASSIGNMENT, 'KEY=value');
    const [, double, single, bare = ''] = take(VALUE, 'a closing quote');
    variables.set(name, single ?? expand(double === undefined ? withoutComment(bare) : unescaped(double)));
  }
  return Object.fromEntries(variables);
}

/** A comment needs a space before it, and starts at the last such `#`. */
function withoutComment(line: string): string {
  return line.replace(/^(.*)[ \t]#.*/, '$1').trim();
}

/** Leaves `\$` for the expansion. */
function unescaped(text: string): string {
  return text.replace(/\\([^$])/g, (_match, character: string) => ESCAPES[character] ?? character);
}
