import { randomUUID } from 'node:crypto';
import {
  type Dirent,
  fsync,
  fsyncSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statfsSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { BatonError, errorCode } from './errors.ts';
import { MIB } from './limits.ts';
import { formatBytes } from './text.ts';

/** The result of `read`, or `undefined` if what it reads is not there. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** The result of `read`, or `undefined` if what it reads is not there or it fails in this way. */
export function unlessFailing<T>(failure: new (...args: never[]) => Error, read: () => T): T | undefined {
  try {
    return unlessMissing(read);
  } catch (error) {
    if (error instanceof failure) return undefined;
    throw error;
  }
}

/** A folder's entries in order of name. A missing folder has none. */
export function entriesOf(folder: string): Dirent[] {
  // Most folders asked about are missing, and an exception costs more than this check.
  if (!isFolder(folder)) return [];
  const entries = unlessMissing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function isFolder(path: string): boolean {
  return unlessMissing(() => statSync(path, { throwIfNoEntry: false }))?.isDirectory() ?? false;
}

/** The regular files below a folder, as relative paths with `/`. Links are not followed. */
export function filesBelow(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    if (entry.isDirectory()) return filesBelow(join(folder, entry.name)).map((name) => `${entry.name}/${name}`);
    return entry.isFile() ? [entry.name] : [];
  });
}

export const pathsBelow = (folder: string): string[] => filesBelow(folder).map((name) => join(folder, name));

export function readText(path: string): string | undefined {
  return unlessMissing(() => new TextDecoder().decode(readFileSync(path)));
}

/** Resolves links as far as the path exists. */
export function realPath(path: string): string {
  const parent = dirname(path);
  return (
    unlessMissing(() => realpathSync.native(path)) ?? (parent === path ? path : join(realPath(parent), basename(path)))
  );
}

/** Infinity where the filesystem reports no sizes, as many network and FUSE ones do. */
export function freeBytes(path: string): number {
  const stats = unlessMissing(() => statfsSync(path));
  if (!stats) return freeBytes(dirname(path));
  return stats.blocks * stats.bsize === 0 ? Infinity : stats.bavail * stats.bsize;
}

export function requireSpace(path: string, bytes: number, free = freeBytes(path)): void {
  if (bytes <= free) return;
  throw new BatonError(
    `This needs ${formatBytes(bytes)}, but the disk of ${path} has ${formatBytes(free)} free. Make room and try again.`,
  );
}

/** Opens a private file that has no name, so that nothing is left behind however the process ends. */
export function openTemporary(): number {
  const path = join(tmpdir(), `baton-${randomUUID()}`);
  const descriptor = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return descriptor;
}

/** Returns how many bytes were written. */
export async function writeAll(descriptor: number, chunks: AsyncIterable<Uint8Array>): Promise<number> {
  let size = 0;
  for await (const chunk of chunks) {
    writeFileSync(descriptor, chunk);
    size += chunk.length;
  }
  return size;
}

const FLUSH_BYTES = 32 * MIB;

/** As `writeAll`, but the bytes are on the disk when it returns. Most get there while the rest is being made. */
export async function writeAllDurably(descriptor: number, chunks: AsyncIterable<Uint8Array>): Promise<number> {
  let flush = Promise.resolve();
  async function* flushing(): AsyncGenerator<Uint8Array> {
    let unflushed = 0;
    for await (const chunk of chunks) {
      yield chunk;
      unflushed += chunk.length;
      if (unflushed < FLUSH_BYTES) continue;
      unflushed = 0;
      await flush;
      flush = promisify(fsync)(descriptor);
      // A failure is thrown where the flush is awaited.
      flush.catch(() => {});
    }
  }
  const size = await writeAll(descriptor, flushing()).finally(() => flush);
  fsyncSync(descriptor);
  return size;
}
