import { promisify } from 'node:util';
import { gunzip, zstdDecompress } from 'node:zlib';
import { messageOf } from '../../../kube/errors.ts';
import { LayerError, MAX_LAYER_BYTES, TOO_LARGE } from './limits.ts';

const COMPRESSIONS = [
  { name: 'gzip', magic: Buffer.from([0x1f, 0x8b]), expand: promisify(gunzip) },
  { name: 'zstd', magic: Buffer.from([0x28, 0xb5, 0x2f, 0xfd]), expand: promisify(zstdDecompress) },
];
const TAR_MAGIC_OFFSET = 257;

/** The manifest in a blob that is raw or a tar, and perhaps compressed. Its bytes tell which. */
export async function unpack(blob: Buffer): Promise<Buffer> {
  if (blob.length > MAX_LAYER_BYTES) throw new LayerError(TOO_LARGE);
  const content = await decompress(blob);
  const magic = content.toString('latin1', TAR_MAGIC_OFFSET, TAR_MAGIC_OFFSET + 8);
  // POSIX and GNU. Both hold a NUL, which no YAML does.
  return magic === 'ustar\u000000' || magic === 'ustar  \0' ? firstFileOf(content) : content;
}

export function isCompressed(blob: Buffer): boolean {
  return formatOf(blob) !== undefined;
}

function formatOf(blob: Buffer): (typeof COMPRESSIONS)[number] | undefined {
  return COMPRESSIONS.find(({ magic }) => magic.equals(blob.subarray(0, magic.length)));
}

async function decompress(blob: Buffer): Promise<Buffer> {
  const format = formatOf(blob);
  if (!format) return blob;
  let content: Buffer;
  try {
    content = await format.expand(blob, { maxOutputLength: MAX_LAYER_BYTES, chunkSize: 256 * 1024 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw new LayerError(TOO_LARGE);
    throw new LayerError(`the layer is not valid ${format.name}: ${messageOf(error)}`);
  }
  // Node's zstd takes a frame that is cut short for a whole one, and a part of a layer would prune the rest.
  if (format.name === 'zstd' && !isOneZstdFrame(blob))
    throw new LayerError('the layer is not valid zstd: it must be one complete frame');
  return content;
}

/** Walks the block headers of a frame, as RFC 8878 lays them out. */
function isOneZstdFrame(blob: Buffer): boolean {
  const descriptor = blob[4] ?? 0;
  const singleSegment = (descriptor >> 5) & 1;
  const contentSizeBytes = [singleSegment, 2, 4, 8][descriptor >> 6] ?? 0;
  const dictionaryBytes = [0, 1, 2, 4][descriptor & 3] ?? 0;
  const checksumBytes = descriptor & 4;
  let offset = 5 + (1 - singleSegment) + dictionaryBytes + contentSizeBytes;
  while (offset + 3 <= blob.length) {
    const header = blob.readUIntLE(offset, 3);
    const isRunOfOneByte = ((header >> 1) & 3) === 1;
    offset += 3 + (isRunOfOneByte ? 1 : header >> 3);
    if (header & 1) return offset + checksumBytes === blob.length;
  }
  return false;
}

async function firstFileOf(archive: Buffer): Promise<Buffer> {
  const { Parser } = await import('tar/core');
  const parser = new Parser({ strict: true });
  parser.push(archive);
  parser.end();
  let chunks: Uint8Array[] | undefined;
  try {
    for (let event = parser.next(); event; event = parser.next()) {
      if (event.type === 'entry') {
        // macOS stores a file's attributes beside it, under this prefix.
        const isAttributes = /(^|\/)\._[^/]*$/.test(event.entry.path);
        if (/^(Old)?File$/.test(event.entry.type) && !isAttributes) chunks = [];
      } else if (event.type === 'body') chunks?.push(event.data);
      else if (event.type === 'entryEnd' && chunks) return Buffer.concat(chunks);
    }
  } catch (error) {
    throw new LayerError(`the layer is not a valid tar: ${messageOf(error)}`);
  }
  throw new LayerError('the layer is a tar that holds no complete file');
}
