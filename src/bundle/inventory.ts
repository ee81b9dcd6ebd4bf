import * as v from 'valibot';
import { DamagedBundleError } from '../base/errors.ts';
import { MAX_ENTRIES, MAX_RECORD_BYTES } from '../base/limits.ts';
import { parseDocument, validate } from './manifest.ts';
import { INVENTORY, parseEntryName } from './names.ts';
import { type Entry, type EntryDigest, type Piece, tooManyEntries } from './tar.ts';

const inventorySchema = v.object({
  entries: v.array(v.object({ name: v.string(), size: v.number(), sha256: v.string() })),
});

export function inventoryOf(entries: EntryDigest[]): Entry {
  if (entries.length >= MAX_ENTRIES) throw tooManyEntries();
  const lines = entries.map((entry) => JSON.stringify(entry));
  return { name: INVENTORY, bytes: Buffer.from(`{"entries":[\n${lines.join(',\n')}\n]}\n`) };
}

/** Checks the entries of a bundle as they pass, and at the end against its inventory. */
export class Verifier {
  readonly #digests = new Map<string, EntryDigest>();
  readonly #files = new Set<string>();
  readonly #inventory: Buffer[] = [];
  #inventoryBytes = 0;
  #last = { file: '', part: 0 };
  #unfinished?: string;

  /** Returns the name of the file that the piece belongs to. */
  add({ name, bytes, digest }: Piece): string {
    if (name !== this.#unfinished) this.#begin(name);
    this.#unfinished = digest ? undefined : name;
    if (name === INVENTORY) {
      this.#inventory.push(bytes);
      this.#inventoryBytes += bytes.length;
      if (this.#inventoryBytes > MAX_RECORD_BYTES) throw tooManyEntries();
    } else if (digest) {
      this.#digests.set(name, digest);
    }
    return this.#last.file;
  }

  has(file: string): boolean {
    return this.#files.has(file);
  }

  finish(): void {
    if (this.#inventory.length === 0) throw new DamagedBundleError('it is cut short, and has no inventory');
    const { entries } = validate(
      inventorySchema,
      parseDocument(Buffer.concat(this.#inventory), 'inventory'),
      'inventory',
    );
    for (const { name, size, sha256 } of entries) {
      const found = this.#digests.get(name);
      if (!found) throw new DamagedBundleError(`${name} is missing`);
      if (found.size !== size || found.sha256 !== sha256)
        throw new DamagedBundleError(`${name} does not match its hash`);
      this.#digests.delete(name);
    }
    for (const name of this.#digests.keys()) throw new DamagedBundleError(`${name} is not in its inventory`);
  }

  #begin(name: string): void {
    if (this.#digests.size >= MAX_ENTRIES) throw tooManyEntries();
    const { file, part } = parseEntryName(name);
    const isNextPart = file === this.#last.file && part === this.#last.part + 1;
    if (!isNextPart && (part !== 0 || this.#files.has(file))) {
      throw new DamagedBundleError(`${name} is repeated or out of order`);
    }
    this.#files.add(file);
    this.#last = { file, part };
  }
}
