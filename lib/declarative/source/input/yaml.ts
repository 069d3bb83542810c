import { EVENT_ID, type Event, getScalarValue, parseEvents, SCALAR_STYLE, YAMLException } from 'js-yaml';
import { isRecord } from '../../../kube/json.ts';
import { type Budget, LayerError, MAX_DEPTH, MAX_DOCUMENT_ENTRIES } from './limits.ts';
import { keyOf, plainScalar, taggedScalar } from './scalars.ts';

/** A fault at a line of one document, counted from 0. */
export class SyntaxFault extends LayerError {
  readonly line: number;

  constructor(message: string, line: number) {
    super(message);
    this.line = line;
  }
}

interface Anchored {
  value: unknown;
  values: number;
  characters: number;
  height: number;
}

const MERGE = Symbol('<<');
const PADDING = ' '.repeat(256);
const MAX_REPARSED_CHARACTERS = 32 * 2 ** 20;

/** Reads the documents of one layer as kubectl does. */
export class YamlReader {
  readonly #budget: Budget;
  readonly #anchors = new Map<string, Anchored>();
  #reparsed = 0;
  #source = '';
  #events: Event[] = [];
  #next = 0;
  #deepest = 0;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** Reads text that holds no `---`. Errors never quote it, since it may be a Secret. */
  read(text: string): unknown[] {
    refuseHuge(text);
    this.#parse(text);
    const documents: unknown[] = [];
    try {
      // Each document is an opening event, one node and a closing event.
      for (this.#next = 1; this.#next < this.#events.length; this.#next += 2) {
        this.#anchors.clear();
        documents.push(this.#node(0));
      }
    } catch (error) {
      throw error instanceof LayerError ? new SyntaxFault(error.message, this.#line()) : error;
    }
    return documents;
  }

  /**
   * kubectl ignores indentation inside brackets and quotes, and people rely on it, most of all for a closing
   * bracket. The parser does not, so each such line is pushed to the right, which keeps its meaning.
   */
  #parse(text: string): void {
    let first: SyntaxFault | undefined;
    for (this.#source = text; ; this.#reparsed += this.#source.length) {
      try {
        this.#events = parseEvents(this.#source, { maxDepth: MAX_DEPTH });
        return;
      } catch (error) {
        if (!(error instanceof YAMLException)) throw error;
        const { position = 0, line = 0 } = error.mark ?? {};
        const start = this.#source.lastIndexOf('\n', position - 1) + 1;
        const isShallow = error.reason === 'deficient indentation';
        const reason = isShallow ? 'a bracket or a quote before this line is not closed' : error.reason;
        first ??= new SyntaxFault(
          `bad YAML: ${reason.replace(/(characters|tag handle):? ["!\S].*/s, '$1')}`,
          line,
        );
        const canRetry = position < this.#source.length && !this.#source.startsWith(PADDING, start);
        if (!isShallow || !canRetry || this.#reparsed > MAX_REPARSED_CHARACTERS) throw first;
        this.#source = this.#source.slice(0, start) + PADDING + this.#source.slice(start);
      }
    }
  }

  #node(depth: number, isKey = false): unknown {
    const event = this.#events[this.#next++] as Event;
    if (!('anchorStart' in event)) throw new Error('the YAML parser gave no node');
    const name = event.anchorStart < 0 ? undefined : this.#source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) return this.#expand(name ?? '', depth);
    if (name === undefined) return this.#content(event, depth, isKey);

    const { values, characters } = this.#budget;
    const deepestOutside = this.#deepest;
    this.#deepest = depth;
    // Until its node is complete, an alias to it would be a cycle.
    this.#anchors.delete(name);
    const value = this.#content(event, depth, false);
    this.#anchors.set(name, {
      value,
      values: this.#budget.values - values,
      characters: this.#budget.characters - characters,
      height: this.#deepest - depth,
    });
    this.#deepest = Math.max(this.#deepest, deepestOutside);
    return value;
  }

  #expand(name: string, depth: number): unknown {
    const anchored = this.#anchors.get(name);
    if (!anchored) throw new LayerError('an alias has no complete anchor before it in its document');
    this.#budget.spend(anchored.values, anchored.characters);
    this.#deepest = Math.max(this.#deepest, depth + anchored.height);
    if (depth + anchored.height > MAX_DEPTH)
      throw new LayerError(`aliases nest deeper than ${MAX_DEPTH} levels`);
    return anchored.value;
  }

  #content(event: Event, depth: number, isKey: boolean): unknown {
    this.#deepest = Math.max(this.#deepest, depth);
    if (event.type !== EVENT_ID.SCALAR) {
      this.#budget.spend(1, 0);
      return event.type === EVENT_ID.MAPPING ? this.#mapping(depth + 1) : this.#sequence(depth + 1);
    }
    const text = getScalarValue(this.#source, event);
    this.#budget.spend(isKey ? 0 : 1, text.length);
    if (event.tagStart >= 0) {
      const tag = this.#source.slice(event.tagStart, event.tagEnd);
      return isKey && tag === '!!merge' ? MERGE : taggedScalar(tag, text);
    }
    if (event.style !== SCALAR_STYLE.PLAIN) return text;
    return isKey && text === '<<' ? MERGE : plainScalar(text);
  }

  #sequence(depth: number): unknown[] {
    const items: unknown[] = [];
    while (!this.#closes()) items.push(this.#node(depth));
    return items;
  }

  /** As in kubectl, a later key replaces an earlier one, even when the later one comes from a merge. */
  #mapping(depth: number): Record<string, unknown> {
    const fields: Record<string, unknown> = {};
    while (!this.#closes()) {
      const key = this.#node(depth, true);
      if (key !== MERGE) {
        define(fields, keyOf(key), this.#node(depth));
        continue;
      }
      for (const merged of [this.#node(depth)].flat().reverse()) {
        if (!isRecord(merged)) throw new LayerError('"<<" takes a mapping or a list of mappings');
        for (const [name, value] of Object.entries(merged)) define(fields, name, value);
      }
    }
    return fields;
  }

  #closes(): boolean {
    const closes = this.#events[this.#next]?.type === EVENT_ID.POP;
    if (closes) this.#next++;
    return closes;
  }

  #line(): number {
    const offsetOf = (event: Event): number =>
      'valueStart' in event ? event.valueStart : 'anchorStart' in event ? event.anchorStart : -1;
    const last = this.#events.findLast((event, index) => index < this.#next && offsetOf(event) >= 0);
    return countLines(this.#source, last ? offsetOf(last) : 0);
  }
}

/** The line feeds before an offset. */
export function countLines(text: string, offset: number): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

function define(fields: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== '__proto__') fields[name] = value;
  else Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
}

/** Counts what could open an entry, which errs on the high side and needs no memory. */
function refuseHuge(text: string): void {
  if (text.length <= MAX_DOCUMENT_ENTRIES) return;
  const opener = /[,[{]|[-:?]\s|^(?:---|\.\.\.)/gm;
  for (let count = 0; opener.test(text); count++) {
    if (count === MAX_DOCUMENT_ENTRIES)
      throw new SyntaxFault('it is over the limit of 1,000,000 entries in one YAML document; split it', 0);
  }
}
