import { BatonError, DamagedBundleError, errorMessage } from '../base/errors.ts';
import { asBuffer } from '../jsonl/lines.ts';

type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

const AGE_HEADER = 'age-encryption.org/';

export function isEncrypted(start: Buffer): boolean {
  return start.toString('latin1', 0, AGE_HEADER.length) === AGE_HEADER;
}

/** A pasted or piped passphrase gains spaces at its ends, and systems spell an accented letter differently. */
const tidied = (passphrase: string): string => passphrase.trim().normalize() || passphrase;

export async function* encrypt(plain: Chunks, passphrase: string): AsyncGenerator<Buffer> {
  const { Encrypter } = await import('age-encryption');
  const encrypter = new Encrypter();
  encrypter.setPassphrase(tidied(passphrase));
  for await (const chunk of await encrypter.encrypt(ReadableStream.from(plain))) yield asBuffer(chunk);
}

export async function* decrypt(sealed: Chunks, passphrase: string): AsyncGenerator<Buffer> {
  const { Decrypter } = await import('age-encryption');
  const decrypter = new Decrypter();
  // Release 0.1.0 and the age program take it as it is.
  for (const each of new Set([tidied(passphrase), passphrase])) decrypter.addPassphrase(each);
  const plain = await decrypter.decrypt(ReadableStream.from(sealed)).catch((error: unknown) => {
    if (!errorMessage(error).includes('no identity matched')) throw new DamagedBundleError(errorMessage(error));
    throw new BatonError('That passphrase does not open the file. Check it and try again.');
  });
  try {
    for await (const chunk of plain) yield asBuffer(chunk);
  } catch {
    throw new DamagedBundleError('its encrypted content is cut short or corrupt');
  }
}
