import { parseJson } from '../../../kube/json.ts';
import { Budget, LayerError, MAX_DEPTH } from './limits.ts';
import { countLines, SyntaxFault, YamlReader } from './yaml.ts';

export interface Document {
  value: unknown;
  /** `document 3 (line 40)`, for errors. */
  place(): string;
}

/** Ten for each object that a layer may hold: only empty documents can reach it. */
const MAX_DOCUMENTS = 100_000;

/** Cuts text into documents as kubectl does: JSON objects for as long as they parse, then YAML. */
export function* documentsOf(text: string): Generator<Document> {
  const budget = new Budget();
  let number = 0;
  const placeAt = (offset: number, lines = 0, ordinal = number): (() => string) => {
    return () => `document ${ordinal} (line ${countLines(text, offset) + lines + 1})`;
  };

  let offset = 0;
  try {
    for (let json = nextJson(text, 0, budget); json; json = nextJson(text, offset, budget)) {
      number++;
      yield { value: json.value, place: placeAt(json.start) };
      offset = json.end;
    }
  } catch (error) {
    if (!(error instanceof LayerError)) throw error;
    throw new LayerError(`${placeAt(offset, 0, number + 1)()}: ${error.message}`);
  }

  const reader = new YamlReader(budget);
  // With a comment at most, since kubectl allows nothing else on a separator's line.
  const separator = /(?<![^\n])---([^\n]*)\n/g;
  for (let pieces = 0; offset < text.length; pieces++) {
    if (pieces > MAX_DOCUMENTS) throw new LayerError('the layer is over the limit of 100,000 documents');
    separator.lastIndex = offset;
    const found = separator.exec(text);
    const piece = text.slice(offset, found?.index);
    // What comes before the first separator is a document only if it has content.
    if (pieces > 0 || /^[ \t]*[^\s#%]/m.test(piece)) {
      number++;
      let values: unknown[];
      try {
        values = reader.read(piece);
      } catch (error) {
        if (!(error instanceof SyntaxFault)) throw error;
        throw new LayerError(`${placeAt(offset, error.line)()}: ${error.message}`);
      }
      for (const value of values) yield { value, place: placeAt(offset) };
    }
    if (!found) return;
    if (!/^\s*(#|$)/.test(found[1] ?? ''))
      throw new LayerError(
        `${placeAt(found.index, 0, number + 1)()}: only a comment may follow "---" on its line`,
      );
    offset = found.index + found[0].length;
  }
}

function nextJson(
  text: string,
  offset: number,
  budget: Budget,
): { value: unknown; start: number; end: number } | undefined {
  const opening = /\s*\{/y;
  opening.lastIndex = offset;
  if (!opening.test(text)) return undefined;
  const start = opening.lastIndex - 1;
  const extent = measureJson(text, start);
  if (!extent) return undefined;
  const { end, values } = extent;
  budget.spend(values, 0);
  try {
    return { value: parseJson(text.slice(start, end)), start, end };
  } catch {
    // It may be a YAML mapping in braces. If not, the YAML parser says where the fault is.
    budget.spend(-values, 0);
    return undefined;
  }
}

/** Finds the end of an object and counts its values, before anything is allocated for it. */
function measureJson(text: string, start: number): { end: number; values: number } | undefined {
  let depth = 0;
  let values = 1;
  let isQuoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (isQuoted) {
      if (character === '\\') at++;
      else isQuoted = character !== '"';
    } else if (character === '"') {
      isQuoted = true;
    } else if (character === ',') {
      values++;
    } else if (character === '{' || character === '[') {
      values++;
      if (++depth > MAX_DEPTH) throw new LayerError(`it nests deeper than ${MAX_DEPTH} levels`);
    } else if ((character === '}' || character === ']') && --depth === 0) {
      return { end: at + 1, values };
    }
  }
  return undefined;
}
