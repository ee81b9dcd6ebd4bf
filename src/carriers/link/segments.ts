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
 * Yields what `open` makes of each segment, which it is given in the chunks that it came in, and must throw for unless
 * it is genuine. Throws unless the input has exactly `size` bytes.
 */
export async function* openSegments<Plain>(
  input: AsyncIterable<Uint8Array>,
  size: number,
  open: (chunks: Uint8Array[], nonce: Uint8Array<ArrayBuffer>) => Promise<Plain>,
): AsyncGenerator<Plain> {
  const count = segmentCount(size);
  let index = 0;
  let chunks: Uint8Array[] = [];
  let missing = segmentSize(size, 0);
  for await (let rest of input) {
    while (rest.length > 0) {
      if (index === count) throw new DamagedBundleError('the relay sent more than the link holds');
      const chunk = rest.subarray(0, missing);
      rest = rest.subarray(chunk.length);
      chunks.push(chunk);
      missing -= chunk.length;
      if (missing > 0) break;
      yield await open(chunks, nonceOf(size, index)).catch(() => {
        throw new DamagedBundleError('what the relay holds was altered or cut short');
      });
      chunks = [];
      missing = segmentSize(size, ++index);
    }
  }
  if (index < count || count === 0) throw new DamagedBundleError('what the relay holds is cut short');
}
