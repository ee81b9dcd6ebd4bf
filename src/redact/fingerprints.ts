import { createHash, hash } from 'node:crypto';
import { groupBy } from '../base/collections.ts';
import type { KnownSecret } from './types.ts';

/** Recognises one spelling of a secret where it turns up again, without holding it. It ignores ASCII letter case. */
export interface Fingerprint {
  kind: string;
  spelling: keyof typeof SPELLINGS;
  /** In bytes. */
  length: number;
  /** A few bits of a rolling hash of its end, so that only few places need the full hash. */
  anchor: number;
  digest: string;
}

const toJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const fromJson = (text: string): string => JSON.parse(`"${text}"`);
const toAscii = (text: string): string =>
  text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

type Spelling = Record<'write' | 'read', (text: string) => string>;

const SPELLINGS = {
  plain: { write: (text) => text, read: (text) => text },
  json: { write: toJson, read: fromJson },
  nestedJson: { write: (text) => toJson(toJson(text)), read: (text) => fromJson(fromJson(text)) },
  asciiJson: { write: (text) => toAscii(toJson(text)), read: fromJson },
  url: { write: (text) => encodeURIComponent(Buffer.from(text).toString()), read: decodeURIComponent },
  base64: {
    write: (text) => Buffer.from(text).toString('base64').replace(/=+$/, ''),
    read: (text) => Buffer.from(text, 'base64').toString(),
  },
} satisfies Record<string, Spelling>;

export const SPELLING_NAMES = Object.keys(SPELLINGS) as Fingerprint['spelling'][];

/** Each byte shifts the rolling hash by four bits, so its 32 bits depend on the last eight bytes alone. */
const WINDOW = 8;
const ANCHOR_BITS = 20;

const lowerCase = (byte: number): number => (byte >= 0x41 && byte <= 0x5a ? byte + 0x20 : byte);

/** Makes and finds fingerprints under one salt. */
export class Fingerprinter {
  readonly #salt: Buffer;
  readonly #weights: Int32Array;

  constructor(salt: string) {
    this.#salt = Buffer.from(salt);
    const random = createHash('shake256', { outputLength: 1024 }).update(salt).digest();
    this.#weights = Int32Array.from({ length: 256 }, (_, byte) => random.readInt32LE(lowerCase(byte) * 4));
  }

  of({ value, kind }: KnownSecret): Fingerprint[] {
    const forms = kind === 'custom' ? [value, value.toLowerCase(), value.toUpperCase()] : [value];
    const prints = new Map<string, Fingerprint>();
    for (const spelling of SPELLING_NAMES) {
      for (const form of forms) {
        const bytes = Buffer.from(SPELLINGS[spelling].write(form));
        const { shift, mask } = anchorBits(Math.min(bytes.length, WINDOW));
        const rolled = bytes.reduce((sum, byte) => ((sum << 4) + this.#weights[byte]) | 0, 0);
        const digest = this.#digest(bytes);
        if (!prints.has(digest))
          prints.set(digest, { kind, spelling, length: bytes.length, anchor: (rolled >>> shift) & mask, digest });
      }
    }
    return [...prints.values()];
  }

  /** The secrets that stand in the batches. */
  find(prints: Fingerprint[], batches: Iterable<Buffer>): KnownSecret[] {
    if (prints.length === 0) return [];
    const searches = [...groupBy(prints, ({ length }) => Math.min(length, WINDOW))].map(([window, group]) =>
      this.#searchFor(window, group),
    );
    const found = new Map<string, KnownSecret>();
    for (const batch of batches)
      for (const search of searches) for (const secret of search(batch)) found.set(secret.value, secret);
    return [...found.values()];
  }

  #searchFor(window: number, prints: Fingerprint[]): (batch: Buffer) => KnownSecret[] {
    const { shift, mask } = anchorBits(window);
    const weights = this.#weights;
    const byAnchor = groupBy(prints, ({ anchor }) => anchor);
    const isAnchor = new Uint8Array(mask + 1);
    for (const anchor of byAnchor.keys()) isAnchor[anchor] = 1;
    return (batch) => {
      const found: KnownSecret[] = [];
      for (let end = 1, rolled = 0; end <= batch.length; end++) {
        rolled = ((rolled << 4) + weights[batch[end - 1]]) | 0;
        const anchor = (rolled >>> shift) & mask;
        if (!isAnchor[anchor]) continue;
        for (const { kind, spelling, length, digest } of byAnchor.get(anchor) ?? []) {
          const bytes = batch.subarray(Math.max(0, end - length), end);
          if (this.#digest(bytes) === digest) found.push({ kind, value: read(spelling, bytes.toString()) });
        }
      }
      return found;
    };
  }

  #digest(bytes: Buffer): string {
    return hash('sha256', Buffer.concat([this.#salt, bytes.map(lowerCase)])).slice(0, 24);
  }
}

/** The top bits depend on the whole window. A shorter text has to go by the low ones, which depend on it alone. */
function anchorBits(window: number): { shift: number; mask: number } {
  return { shift: window === WINDOW ? 32 - ANCHOR_BITS : 0, mask: 2 ** Math.min(ANCHOR_BITS, 4 * window) - 1 };
}

function read(spelling: Fingerprint['spelling'], text: string): string {
  try {
    return SPELLINGS[spelling].read(text);
  } catch {
    // In another letter case, an escape is plain text.
    return text;
  }
}
