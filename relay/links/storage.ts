import { randomUUID } from 'node:crypto';
import { type FileHandle, link, mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { totalLength } from '../../src/base/collections.ts';
import { errorCode } from '../../src/base/errors.ts';
import { release } from '../../src/base/release.ts';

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
  /** Returns undefined if there is no such object. The caller must begin to read it, or it stays open. */
  read(name: string, start?: number): Promise<AsyncIterable<Buffer> | undefined>;
  /** What lies directly in a folder. */
  list(folder: string): Promise<StoredEntry[]>;
  remove(name: string): Promise<void>;
  removeFolder(folder: string): Promise<void>;
}

/** What one read or write moves, and so what each upload or download holds in memory. */
const STEP_BYTES = 512 * 1024;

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
    return this.#place(name, content, (from, to) => link(from, to).then(() => rm(from))).then(
      () => true,
      (error) => (errorCode(error) === 'EEXIST' ? false : Promise.reject(error)),
    );
  }

  async read(name: string, start = 0): Promise<AsyncIterable<Buffer> | undefined> {
    const file = await open(join(this.#root, name)).catch(unlessMissing);
    return file && chunksOf(file, start);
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

  /** Writes beside the name and then moves it there, so that it appears whole. */
  async #place(name: string, content: string | Readable, publish: typeof rename): Promise<void> {
    const path = join(this.#root, name);
    const temporary = join(dirname(path), `.${randomUUID()}`);
    try {
      const file = await createFile(temporary);
      await fill(file, content).finally(() => file.close());
      await publish(temporary, path);
    } catch (error) {
      await rm(temporary, { force: true });
      throw error;
    }
  }
}

async function createFile(path: string): Promise<FileHandle> {
  const file = await open(path, 'wx', 0o600).catch(unlessMissing);
  if (file) return file;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  return open(path, 'wx', 0o600);
}

async function fill(file: FileHandle, content: string | Readable): Promise<void> {
  if (typeof content === 'string') return file.writeFile(content).then(() => file.sync());
  // Segments are left to the system to flush. If a power cut damages one, the receiver refuses it.
  let batch: Buffer[] = [];
  const write = async (): Promise<void> => {
    const { bytesWritten } = await file.writev(batch);
    // A disk that fills up takes a part, and gives its reason only for the rest.
    if (bytesWritten < totalLength(batch)) await file.writeFile(Buffer.concat(batch).subarray(bytesWritten));
    batch.forEach(release);
    batch = [];
  };
  // A failure here must leave the client's request open, so that it can be told.
  for await (const chunk of content.iterator({ destroyOnReturn: false })) {
    batch.push(chunk);
    if (totalLength(batch) >= STEP_BYTES) await write();
  }
  if (batch.length > 0) await write();
}

async function* chunksOf(file: FileHandle, start: number): AsyncGenerator<Buffer> {
  try {
    for (let position = start; ; ) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(STEP_BYTES), 0, STEP_BYTES, position);
      const chunk = bytesRead === STEP_BYTES ? buffer : Buffer.from(buffer.subarray(0, bytesRead));
      if (chunk !== buffer) release(buffer);
      if (bytesRead === 0) return;
      yield chunk;
      position += bytesRead;
    }
  } finally {
    await file.close();
  }
}

function unlessMissing(error: unknown): undefined {
  if (errorCode(error) !== 'ENOENT') throw error;
}
