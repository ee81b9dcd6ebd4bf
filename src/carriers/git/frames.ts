import { DamagedBundleError } from '../../base/errors.ts';
import { MIB } from '../../base/limits.ts';
import { decodeFrame } from '../../bundle/frames.ts';
import { type EntryBatch, fromTar } from '../../bundle/tar.ts';
import { Spool, type SpoolSpan } from '../../bundle/workers/spool.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { fitsName, frameName, framesOf, INDEX, newPushId, PIECE, type PushIndex } from './format.ts';
import { isMachine } from './project.ts';
import { HEAD, type NewFile } from './repository.ts';
import { committerOf, type SyncStore } from './store.ts';

/** In the machine's sync store, no file and no one sending is larger. Hosts warn at 50 MB and refuse 100 MB. */
export const PART_BYTES = 32 * MIB;

/** Collects the frames of a push, and writes it. It must be closed. */
export class PushWriter {
  readonly #store: SyncStore;
  readonly #spool = new Spool();
  readonly #frames = new Map<string, SpoolSpan>();

  constructor(store: SyncStore) {
    this.#store = store;
  }

  /** Returns the names of the files that hold the frame. */
  async add(frame: Buffer): Promise<string[]> {
    const stored = await this.#store.cipher.lock(frame);
    const step = isMachine(this.#store) ? PART_BYTES : stored.length;
    const names: string[] = [];
    for (let start = 0; start < stored.length; start += step) {
      const bytes = stored.subarray(start, start + step);
      const name = frameName(bytes, start + step < stored.length ? PIECE : undefined);
      for (const span of this.#spool.add([bytes])) this.#frames.set(name, span);
      names.push(name);
    }
    return names;
  }

  bytesOf(names: string[]): number {
    return names.reduce((sum, name) => sum + (this.#frames.get(name)?.length ?? 0), 0);
  }

  /** The index comes last, so that a push counts only once all of its parts are there. */
  async filesOf(id: string, index: PushIndex): Promise<Iterable<NewFile>> {
    const { cipher } = this.#store;
    const locked = await cipher.lock(Buffer.from(`${JSON.stringify(index)}\n`), id);
    const [spool, frames] = [this.#spool, this.#frames];
    return (function* () {
      for (const name of new Set(framesOf(index)))
        for (const bytes of spool.read([frames.get(name) as SpoolSpan]))
          yield { path: `${id}/${name}${cipher.suffix}`, bytes };
      yield { path: `${id}/${INDEX}${cipher.suffix}`, bytes: locked };
    })();
  }

  newId({ createdAt }: PushIndex): string {
    return newPushId(Date.parse(createdAt), isMachine(this.#store));
  }

  async commit(index: PushIndex, { id = this.newId(index), message = 'Push' } = {}): Promise<void> {
    const { repository } = this.#store;
    const [author, files] = await Promise.all([committerOf(this.#store), this.filesOf(id, index)]);
    const partBytes = isMachine(this.#store) ? PART_BYTES : undefined;
    await repository.commit({ parents: [`${HEAD}^0`], message, author, files, partBytes });
  }

  close(): void {
    this.#spool.close();
  }
}

/** Something in a push that has frames: a version of a session, or a revision of a document. */
export interface Framed {
  push: string;
  frames: string[];
}

/** The content of each item's frames, in order. For a damaged frame, a sentence that says so. */
export async function* readFrames<Item extends Framed>(
  { repository, cipher }: SyncStore,
  items: Item[],
): AsyncGenerator<[Item, EntryBatch | string]> {
  const files = items.flatMap((item) =>
    item.frames.map((name) => {
      const path = `${item.push}/${name}${cipher.suffix}`;
      return { item, name, path, oid: `${HEAD}:${path}` };
    }),
  );
  const zstd = await loadZstd();
  const held: Buffer[] = [];
  for await (const [{ item, name, path }, stored] of repository.blobs(files)) {
    held.push(stored);
    if (!fitsName(stored, name)) yield [item, `${path} does not match its hash`];
    if (name.endsWith(PIECE)) continue;
    try {
      const labelled = await cipher.unlock(Buffer.concat(held.splice(0))).catch(() => Buffer.alloc(0));
      for await (const batch of fromTar([decodeFrame(zstd, labelled)])) yield [item, batch];
    } catch (error) {
      if (!(error instanceof DamagedBundleError)) throw error;
      yield [item, `${path} cannot be unpacked`];
    }
  }
}
