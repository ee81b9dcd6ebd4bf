import { createCipheriv, createDecipheriv, createHmac, hkdfSync } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { asBuffer } from '../../jsonl/lines.ts';

/** How a store's files are kept. */
export interface Cipher {
  /** Ends the name of each file. */
  suffix: '' | '.age';
  /** In the machine's sync store, a file opens only under the `label` that it was locked with. */
  lock(plain: Buffer, label?: string): Promise<Buffer>;
  unlock(stored: Buffer, label?: string): Promise<Buffer>;
}

/** Files are encrypted to a key of the store's, because a passphrase would cost a slow derivation for each. */
export async function cipherFor(identity: string | undefined): Promise<Cipher> {
  if (identity === undefined) return { suffix: '', lock: async (plain) => plain, unlock: async (stored) => stored };
  const { Decrypter, Encrypter, identityToRecipient } = await import('age-encryption');
  const [encrypter, decrypter] = [new Encrypter(), new Decrypter()];
  encrypter.addRecipient(await identityToRecipient(identity));
  decrypter.addIdentity(identity);
  return {
    suffix: '.age',
    lock: async (plain) => asBuffer(await encrypter.encrypt(plain)),
    unlock: async (stored) => asBuffer(await decrypter.decrypt(stored)),
  };
}

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * AES-256-GCM, so that only a holder of the key can make a file that opens. The nonce is a keyed hash of the label and
 * the content, as in RFC 5297: machines that rewrite an index in the same way get the same bytes.
 */
export function authenticatingCipher(identity: string): Cipher {
  const [key, nonceKey] = ['content', 'nonce'].map((use) =>
    Buffer.from(hkdfSync('sha256', identity, 'baton machine sync', use, 32)),
  );
  return {
    suffix: '',
    async lock(plain, label = '') {
      const nonce = createHmac('sha256', nonceKey).update(`${label}\0`).update(plain).digest().subarray(0, NONCE_BYTES);
      const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(label));
      return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    async unlock(stored, label = '') {
      const nonce = stored.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(label)).setAuthTag(stored.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(stored.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    },
  };
}

/** A new key, and the same under the passphrase, which is how other machines get it. */
export async function makeKey(passphrase: string): Promise<{ identity: string; wrapped: Buffer }> {
  const { encrypt } = await import('../../bundle/encryption.ts');
  const identity = await (await import('age-encryption')).generateX25519Identity();
  return { identity, wrapped: await buffer(encrypt([Buffer.from(`${identity}\n`)], passphrase)) };
}

export async function unwrapKey(wrapped: Buffer, passphrase: string): Promise<string> {
  const { decrypt } = await import('../../bundle/encryption.ts');
  return (await buffer(decrypt([wrapped], passphrase))).toString().trim();
}
