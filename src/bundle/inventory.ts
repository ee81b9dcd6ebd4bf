import * as v from 'valibot';
import { DamagedBundleError } from '../base/errors.ts';
import { MAX_ENTRIES, MAX_RECORD_BYTES } from '../base/limits.ts';
import { parseDocument, validate } from './manifest.ts';
import { INVENTORY, parseEntryName, splitSessionFile } from './names.ts';
import { type Entry, type EntryBatch, type EntryDigest, tooManyEntries } from './tar.ts';

const inventorySchema = v.object({
  entries: v.array(v.object({ name: v.string(), size: v.number(), sha256: v.string() })),
});

/** Takes the entries of each frame. `starts` are the frames that go on with no session or file of the frame before. */
export function inventoryOf(frames: EntryDigest[][]): Entry {
  const lines = frames.flat().map((entry) => JSON.stringify(entry));
  if (lines.length >= MAX_ENTRIES) throw tooManyEntries();
  const ownerOf = (entry?: EntryDigest): string => splitSessionFile(parseEntryName(entry?.name ?? '').file).folder;
  const starts = frames.flatMap(([first], index) =>
    ownerOf(first) === ownerOf(frames[index - 1]?.at(-1)) ? [] : index,
  );
  return { name: INVENTORY, bytes: Buffer.from(`{"starts":[${starts}],"entries":[\n${lines.join(',\n')}\n]}\n`) };
}

/** They stand first, so that they can be read without parsing the rest. The first release wrote none. */
export function startsIn(inventory: Buffer): number[] {
  const [, list] = /^\{"starts":\[([\d,]+)\]/.exec(inventory.toString('latin1', 0, inventory.indexOf('\n'))) ?? [];
  return list?.split(',').map(Number) ?? [];
}

/** Checks the entries of a bundle as they pass, and at the end against its inventory. */
export class Verifier {
  readonly #digests = new Map<string, EntryDigest>();
  readonly #files = new Set<string>();
  readonly #inventory: Buffer[] = [];
  #inventoryBytes = 0;
  #last = { file: '', part: 0 };
  #unfinished?: string;

  add({ name, bytes, digest }: EntryBatch): void {
    if (name !== this.#unfinished) this.#begin(name);
    this.#unfinished = digest ? undefined : name;
    if (name === INVENTORY) {
      this.#inventory.push(bytes);
      this.#inventoryBytes += bytes.length;
      if (this.#inventoryBytes > MAX_RECORD_BYTES) throw tooManyEntries();
    } else if (digest) {
      this.#digests.set(name, digest);
    }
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
