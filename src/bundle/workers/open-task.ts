import { release } from '../../base/release.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { type Frame, readFrame } from '../frames.ts';
import { INVENTORY, parseEntryName } from '../names.ts';
import { fromTar, type Piece } from '../tar.ts';
import { loadZstd } from '../zstd.ts';
import type { Task } from './pool.ts';

/**
 * What one job reads: frames of a bundle, or a piece that had to be unpacked in order.
 * If it `isWhole`, it has all of each session and file in it, and a piece's bytes last only until the next piece.
 */
export type Portion = { descriptor: number; frames: Frame[]; isWhole: boolean } | Piece;

/** Whole lines of a file, however many entries hold that. */
export interface FilePiece {
  file: string;
  bytes: Buffer;
}

/** Its result comes with the entries that it read, for the verifier. Of those, only the inventory has its bytes. */
export type ReadingTask<Setup, Output> = Task<Setup, Portion, { output: Output; entries: Piece[] }>;

type Reader<Output> = (pieces: AsyncIterable<FilePiece>, isWhole: boolean) => Promise<Output>;

const NOTHING = Buffer.alloc(0);

/** A task that unpacks and hashes each portion for the reader that `start` makes. */
export function readingTask<Setup, Output>(
  name: string,
  start: (setup: Setup) => Reader<Output> | Promise<Reader<Output>>,
): ReadingTask<Setup, Output> {
  return {
    name,
    bytesOf: (portion) => ('frames' in portion ? plainBytesOf(portion.frames) : portion.bytes.length),
    async start(setup) {
      const read = await start(setup);
      return async (portion) => {
        const entries: Piece[] = [];
        async function* pieces(): AsyncGenerator<FilePiece> {
          for await (const { name, bytes, digest } of piecesOf(portion)) {
            entries.push({ name, bytes: name === INVENTORY ? Buffer.from(bytes) : NOTHING, digest });
            yield { file: parseEntryName(name).file, bytes: asBuffer(bytes) };
          }
        }
        return { output: await read(pieces(), 'frames' in portion && portion.isWhole), entries };
      };
    },
  };
}

async function* piecesOf(portion: Portion): AsyncGenerator<Piece> {
  if (!('frames' in portion)) return yield portion;
  for (const frame of portion.frames) {
    const plain = readFrame(await loadZstd(), portion.descriptor, frame);
    yield* fromTar([plain]);
    if (portion.isWhole) release(plain);
  }
}

export async function* piecesIn(descriptor: number, frame: Frame): AsyncGenerator<Piece> {
  yield* fromTar([readFrame(await loadZstd(), descriptor, frame)]);
}

export const plainBytesOf = (frames: Frame[]): number => frames.reduce((sum, { plainBytes }) => sum + plainBytes, 0);

/** Only counts the bytes. */
export const VERIFY = readingTask<undefined, number>('verify', () => async (pieces) => {
  let total = 0;
  for await (const { bytes } of pieces) total += bytes.length;
  return total;
});
