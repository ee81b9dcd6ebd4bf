import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { link, mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errorCode } from '../../src/base/errors.ts';

export interface StoredEntry {
  name: string;
  /** When it was written, in milliseconds. Absent for a folder. */
  writtenAt?: number;
}

/** Named objects that every replica sees. A name is a path with `/`, and an object appears whole or not at all. */
export interface Storage {
  /** A stream must hold exactly `length` bytes, or fail. */
  write(name: string, content: string | Readable, length?: number): Promise<void>;
  /** Returns false if the name is taken. Of several callers at once, exactly one succeeds. */
  create(name: string, content: string): Promise<boolean>;
  /** Returns undefined if there is no such object. */
  read(name: string, start?: number): Promise<Readable | undefined>;
  /** What lies directly in a folder. */
  list(folder: string): Promise<StoredEntry[]>;
  remove(name: string): Promise<void>;
  removeFolder(folder: string): Promise<void>;
}

const READ_BYTES = 256 * 1024;
const WRITE_BYTES = 1024 * 1024;

export class DiskStorage implements Storage {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  write(name: string, content: string | Readable): Promise<void> {
    return this.#place(name, content, rename);
  }

  create(name: string, content: string): Promise<boolean> {
    // Unlike a rename, a hard link never replaces a file.
    return this.#place(name, content, link).then(
      () => true,
      (error) => (errorCode(error) === 'EEXIST' ? false : Promise.reject(error)),
    );
  }

  async read(name: string, start = 0): Promise<Readable | undefined> {
    const file = await open(join(this.#root, name)).catch(unlessMissing);
    return file?.createReadStream({ start, highWaterMark: READ_BYTES });
  }

  async list(folder: string): Promise<StoredEntry[]> {
    const path = join(this.#root, folder);
    const names = (await readdir(path).catch(unlessMissing)) ?? [];
    const entries = names.map(async (name) => {
      const stats = name.startsWith('.') ? undefined : await stat(join(path, name)).catch(unlessMissing);
      return stats ? { name, writtenAt: stats.isFile() ? stats.mtimeMs : undefined } : [];
    });
    return (await Promise.all(entries)).flat();
  }

  remove(name: string): Promise<void> {
    return rm(join(this.#root, name), { force: true });
  }

  removeFolder(folder: string): Promise<void> {
    return rm(join(this.#root, folder), { force: true, recursive: true, maxRetries: 2 });
  }

  async #place(name: string, content: string | Readable, publish: typeof rename): Promise<void> {
    const path = join(this.#root, name);
    const temporary = join(dirname(path), `.${randomUUID()}`);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    try {
      // Segments are left to the system to flush. If a power cut damages one, the receiver refuses it.
      if (typeof content === 'string') await writeFile(temporary, content, { mode: 0o600, flush: true });
      else {
        // A failure here must leave the client's request open, so that it can be told.
        const chunks = content.iterator({ destroyOnReturn: false });
        await pipeline(chunks, createWriteStream(temporary, { mode: 0o600, highWaterMark: WRITE_BYTES }));
      }
      await publish(temporary, path);
    } finally {
      await rm(temporary, { force: true });
    }
  }
}

function unlessMissing(error: unknown): undefined {
  if (errorCode(error) !== 'ENOENT') throw error;
}
