import { Decompress } from 'fzstd';
import { asBuffer } from '../jsonl/lines.ts';

/** Four bytes can stand for 128 kB, so input is fed in slices that bound what comes out at once. */
const SLICE_BYTES = 1024;

/** Unpacks zstd that another program wrote, in frames of any size. Throws if it is cut short or is not zstd. */
export function* decompressStream(chunks: Iterable<Buffer>): Generator<Buffer> {
  const ready: Buffer[] = [];
  const stream = new Decompress((plain) => ready.push(asBuffer(plain)));
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
      stream.push(chunk.subarray(at, at + SLICE_BYTES));
      if (ready.length > 0) yield* ready.splice(0);
    }
  }
  stream.push(new Uint8Array(0), true);
  yield* ready;
}
