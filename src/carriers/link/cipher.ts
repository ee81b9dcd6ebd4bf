// AES-256-GCM for a link's segments, each with its tag last. WebCrypto would copy and wipe every one twice more.
import { createCipheriv, createDecipheriv } from 'node:crypto';
import { totalLength } from '../../base/collections.ts';
import { TAG_BYTES } from '../../base/link-protocol.ts';
import { release } from '../../base/release.ts';

export function seal(key: Uint8Array, nonce: Uint8Array, plain: Uint8Array): Uint8Array[] {
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  const sealed = cipher.update(plain);
  cipher.final();
  return [sealed, cipher.getAuthTag()];
}

/** Throws unless the chunks are genuine. It uses them up. */
export function unseal(key: Uint8Array, nonce: Uint8Array, chunks: Uint8Array[]): Uint8Array[] {
  const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES });
  const tag: Uint8Array[] = [];
  let left = Math.max(0, totalLength(chunks) - TAG_BYTES);
  const plain = chunks.map((chunk) => {
    const sealed = chunk.subarray(0, left);
    left -= sealed.length;
    if (left === 0) tag.push(chunk.subarray(sealed.length));
    return decipher.update(sealed);
  });
  decipher.setAuthTag(Buffer.concat(tag)).final();
  chunks.forEach(release);
  return plain;
}
