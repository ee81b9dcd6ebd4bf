// The build gives these to age-encryption in place of its own, which are JavaScript and slower.
import { createCipheriv, createDecipheriv, scryptSync } from 'node:crypto';

const CIPHER = 'chacha20-poly1305';
/** RFC 8439, 2.8. */
const TAG_BYTES = 16;

/** An export is read back as soon as it is written, and deriving its key again would take most of a second. */
let latest: { inputs: string; key: Uint8Array } | undefined;

export function scrypt(
  passphrase: string,
  salt: Uint8Array,
  { N, r, p, dkLen }: { N: number; r: number; p: number; dkLen: number },
): Uint8Array {
  const inputs = JSON.stringify([passphrase, [...salt], N, r, p, dkLen]);
  const known = latest?.inputs === inputs ? latest.key : undefined;
  // The caller has bounded N. Node's own bound is below age's usual work factor.
  const key = known ?? scryptSync(passphrase, salt, dkLen, { N, r, p, maxmem: 128 * r * (N + p + 2) });
  latest = known ? undefined : { inputs, key };
  return key;
}

export function chacha20poly1305(key: Uint8Array, nonce: Uint8Array) {
  return {
    encrypt(plain: Uint8Array): Uint8Array {
      const cipher = createCipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
      return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    /** Throws unless the tag fits. */
    decrypt(sealed: Uint8Array): Uint8Array {
      const decipher = createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
      decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
      const plain = decipher.update(sealed.subarray(0, -TAG_BYTES));
      decipher.final();
      return plain;
    },
  };
}
