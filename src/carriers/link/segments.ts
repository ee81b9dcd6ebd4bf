// How an encrypted file is cut up. The browser runs this too, with WebCrypto as its cipher.
import { DamagedBundleError } from '../../base/errors.ts';
import { segmentCount, segmentSize } from '../../base/link-protocol.ts';

const NONCE_BYTES = 12;

/** It holds the segment's number and whether it is the last, so none can be moved or dropped. */
export function nonceOf(size: number, index: number): Uint8Array<ArrayBuffer> {
  const nonce = new Uint8Array(NONCE_BYTES);
  new DataView(nonce.buffer).setUint32(NONCE_BYTES - 5, index);
  nonce[NONCE_BYTES - 1] = Number(index === segmentCount(size) - 1);
  return nonce;
}

/**
 * Yields what `open` makes of each segment, which it is given in the pieces that it came in, and must throw for unless
 * it is genuine. Throws unless the chunks make up exactly `size` bytes.
 */
export async function* openSegments<Plain>(
  chunks: AsyncIterable<Uint8Array>,
  size: number,
  open: (pieces: Uint8Array[], nonce: Uint8Array<ArrayBuffer>) => Promise<Plain>,
): AsyncGenerator<Plain> {
  const count = segmentCount(size);
  let index = 0;
  let pieces: Uint8Array[] = [];
  let missing = segmentSize(size, 0);
  for await (let chunk of chunks) {
    while (chunk.length > 0) {
      if (index === count) throw new DamagedBundleError('the relay sent more than the link holds');
      const piece = chunk.subarray(0, missing);
      chunk = chunk.subarray(piece.length);
      pieces.push(piece);
      missing -= piece.length;
      if (missing > 0) break;
      yield await open(pieces, nonceOf(size, index)).catch(() => {
        throw new DamagedBundleError('what the relay holds was altered or cut short');
      });
      pieces = [];
      missing = segmentSize(size, ++index);
    }
  }
  if (index < count || count === 0) throw new DamagedBundleError('what the relay holds is cut short');
}
