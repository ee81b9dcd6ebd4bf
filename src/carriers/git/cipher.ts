import { buffer } from 'node:stream/consumers';
import { decrypt, encrypt } from '../../bundle/encryption.ts';
import { asBuffer } from '../../jsonl/lines.ts';

/** How a store's files are kept. */
export interface Cipher {
  /** Ends the name of each file. */
  suffix: '' | '.age';
  lock(plain: Buffer): Promise<Buffer>;
  unlock(stored: Buffer): Promise<Buffer>;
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

/** A new key, and the same under the passphrase, which is how other machines get it. */
export async function makeKey(passphrase: string): Promise<{ identity: string; wrapped: Buffer }> {
  const identity = await (await import('age-encryption')).generateX25519Identity();
  return { identity, wrapped: await buffer(encrypt([Buffer.from(`${identity}\n`)], passphrase)) };
}

export async function unwrapKey(wrapped: Buffer, passphrase: string): Promise<string> {
  return (await buffer(decrypt([wrapped], passphrase))).toString().trim();
}
