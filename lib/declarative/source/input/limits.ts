/** A layer that no retry can mend: it is malformed, or past a limit. */
export class LayerError extends Error {
  override readonly name = 'LayerError';
}

export const MAX_LAYER_BYTES = 64 * 2 ** 20;
export const MAX_OBJECTS = 10_000;
export const MAX_DEPTH = 200;
/** Bounds the memory of the parsed layer. An alias counts as what it stands for. */
export const MAX_VALUES = 4_000_000;
/** Bounds the memory of the YAML parser, which holds a whole document at once. */
export const MAX_DOCUMENT_ENTRIES = 1_000_000;

export const TOO_LARGE = 'the layer is over the limit of 64 MB unpacked';

/** What a layer has used of the limits that span its documents. */
export class Budget {
  values = 0;
  characters = 0;

  spend(values: number, characters: number): void {
    this.values += values;
    this.characters += characters;
    if (this.values > MAX_VALUES)
      throw new LayerError('the layer is over the limit of 4,000,000 values, with its aliases expanded');
    if (this.characters > MAX_LAYER_BYTES) throw new LayerError(`${TOO_LARGE}, with its aliases expanded`);
  }
}
