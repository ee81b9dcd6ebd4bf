// A link's address and its encryption. It uses only WebCrypto, since the browser runs the same code.
import { BatonError, DamagedBundleError } from '../../base/errors.ts';
import { type LinkFile, segmentCount, segmentSize } from '../../base/link-protocol.ts';

type Bytes = Uint8Array<ArrayBuffer>;
type Key = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

/** As much as an age file's key. */
const SECRET_BYTES = 16;
const NONCE_BYTES = 12;

export interface LinkAddress {
  /** Without the fragment: all that the relay is told. */
  url: string;
  id: string;
  key: string;
  /** A use that a browser has begun, and hands on to the command. */
  ticket?: string;
}

export function randomSecret(): string {
  return hex(crypto.getRandomValues(new Uint8Array(SECRET_BYTES)));
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** The first web address in pasted text, without the quotes, brackets or full stop around it. */
function findUrl(typed: string): string | undefined {
  return /https?:\/\/(?:\[[\da-f:]+\])?[^\s<>"'`|()[\]“”‘’]*/i.exec(typed)?.[0].replace(/[.,;:!?*]+$/, '');
}

/** Returns undefined if the text holds no link's address. Throws if it does, and the key is missing or cut. */
export function parseLink(typed: string): LinkAddress | undefined {
  const [, base, id, rest] = /^(.+)\/l\/([\da-f]{24})\/?((?:[?#]|%23).*)?$/i.exec(findUrl(typed) ?? '') ?? [];
  if (!id || !URL.canParse(base)) return undefined;
  const [, key, ticket] = /(?:#|%23)([\da-f]{32})(?:-([\da-f]{32}))?\/?$/.exec(rest?.toLowerCase() ?? '') ?? [];
  if (!key) throw new BatonError('The key of that link, after the #, is missing or cut short. Copy the whole link.');
  return { url: new URL(`${base}/l/${id.toLowerCase()}`).href, id: id.toLowerCase(), key, ticket };
}

/** A link, perhaps within a pasted message, or any other URL. */
export function isWebAddress(typed: string): boolean {
  return /^\s*https?:\/\//i.test(typed) || parseLink(typed) !== undefined;
}

export function spellLink({ url, key, ticket }: LinkAddress): string {
  return `${url}#${key}${ticket ? `-${ticket}` : ''}`;
}

async function derive({ id, key }: LinkAddress, purpose: string): Promise<Bytes> {
  const [secret, salt, info] = [key, id, `baton link 1 ${purpose}`].map((text) => new TextEncoder().encode(text));
  const material = await crypto.subtle.importKey('raw', secret, 'HKDF', false, ['deriveBits']);
  return new Uint8Array(await crypto.subtle.deriveBits({ name: 'HKDF', hash: 'SHA-256', salt, info }, material, 256));
}

/** Shows the relay that one has the key, and tells it nothing about the key. */
export async function proofOf(address: LinkAddress): Promise<string> {
  return hex(await derive(address, 'proof'));
}

/** AES-256-GCM for one file. A nonce holds the segment's number and whether it is the last, so none can be moved or dropped. */
export class FileCipher {
  readonly #key: Key;
  readonly #size: number;

  /** `size` is that of the encrypted file. */
  static async for(address: LinkAddress, file: LinkFile, size: number): Promise<FileCipher> {
    const key = await crypto.subtle.importKey('raw', await derive(address, file), 'AES-GCM', false, [
      'encrypt',
      'decrypt',
    ]);
    return new FileCipher(key, size);
  }

  constructor(key: Key, size: number) {
    this.#key = key;
    this.#size = size;
  }

  async encrypt(index: number, plain: Bytes): Promise<Bytes> {
    return new Uint8Array(await crypto.subtle.encrypt(this.#mode(index), this.#key, plain));
  }

  /** Yields each segment once it is verified. Throws unless the chunks make up exactly the file. */
  async *decrypt(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Bytes> {
    const count = segmentCount(this.#size);
    const buffer = new Uint8Array(segmentSize(this.#size, 0));
    let index = 0;
    let filled = 0;
    let opening: Promise<Bytes> | undefined;
    for await (let chunk of chunks) {
      while (chunk.length > 0) {
        if (index === count) throw new DamagedBundleError('the relay sent more than the link holds');
        const length = segmentSize(this.#size, index);
        const piece = chunk.subarray(0, length - filled);
        buffer.set(piece, filled);
        filled += piece.length;
        chunk = chunk.subarray(piece.length);
        if (filled < length) break;
        filled = 0;
        // WebCrypto copies its input, so a segment is decrypted while the next one arrives.
        const previous = opening;
        opening = this.#open(index++, buffer.subarray(0, length));
        opening.catch(() => {});
        if (previous) yield await previous;
      }
    }
    if (index < count || !opening) throw new DamagedBundleError('what the relay holds is cut short');
    yield await opening;
  }

  async #open(index: number, segment: Bytes): Promise<Bytes> {
    try {
      return new Uint8Array(await crypto.subtle.decrypt(this.#mode(index), this.#key, segment));
    } catch {
      throw new DamagedBundleError('what the relay holds was altered or cut short');
    }
  }

  #mode(index: number): { name: string; iv: Bytes } {
    const iv = new Uint8Array(NONCE_BYTES);
    new DataView(iv.buffer).setUint32(NONCE_BYTES - 5, index);
    iv[NONCE_BYTES - 1] = Number(index === segmentCount(this.#size) - 1);
    return { name: 'AES-GCM', iv };
  }
}
