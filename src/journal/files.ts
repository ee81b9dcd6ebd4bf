import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  existsSync,
  fsync,
  fsyncSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  statSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, sep } from 'node:path';
import { promisify } from 'node:util';
import { unlessMissing } from '../base/disk.ts';
import { BusyError, errorCode } from '../base/errors.ts';
import type { FileStamp } from './changes.ts';

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

const FLUSHES_AT_ONCE = 16;
const WINDOWS = process.platform === 'win32';

/** Runs `work`, and gives undefined if it fails with one of these codes. */
export function unless<T>(codes: string[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (codes.includes(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}

/** For tidying that a later run repeats, and whose failure must not hide the outcome of this one. */
export function tidy(work: () => void): void {
  try {
    work();
  } catch {}
}

export function statOf(path: string): Stats | undefined {
  return unless(['ENOTDIR'], () => statSync(path, { throwIfNoEntry: false }));
}

/** Like `statOf`, for the link itself. */
export function entryOf(path: string): Stats | undefined {
  return unless(['ENOTDIR'], () => lstatSync(path, { throwIfNoEntry: false }));
}

export function permissions({ mode }: Stats): number {
  return mode & 0o7777;
}

export function stampOf(path: string): FileStamp | undefined {
  const stats = statOf(path);
  return stats && { size: stats.size, mtimeMs: stats.mtimeMs };
}

/** Node sets times to the microsecond, and some filesystems round them to 10 ms or to one or two seconds. */
export function sameTime(found: FileStamp, expected: FileStamp): boolean {
  const rounding = found.mtimeMs % 1000 === 0 ? 2000 : found.mtimeMs % 10 === 0 ? 10 : 0.002;
  return Math.abs(found.mtimeMs - expected.mtimeMs) < rounding;
}

export function matches(found: FileStamp | undefined, expected: FileStamp): boolean {
  return found?.size === expected.size && sameTime(found, expected);
}

/** Whether a file is as stamped. A database in use changes its write-ahead log first. */
export function isUnchanged(path: string, expected: FileStamp): boolean {
  return matches(statOf(path), expected) && !(/\.(db|sqlite3?|vscdb)$/.test(path) && statOf(`${path}-wal`)?.size);
}

/**
 * Node cuts a time off at the microsecond, after a division that can leave it just below one. Aiming at the middle of
 * the microsecond gives a copy of a copy the same time, which rollback and undo need in order to know the file.
 */
export function setMtime(path: string, mtimeMs: number): void {
  const nearest = Math.round(mtimeMs * 1000);
  const microseconds = nearest / 1000 > mtimeMs ? nearest - 1 : nearest;
  utimesSync(path, Date.now() / 1000, (microseconds + 0.5) / 1e6);
}

/** Filesystems without modes refuse to set one. */
export function setMode(path: string, mode: number): void {
  unless(['EPERM', 'ENOTSUP'], () => chmodSync(path, mode));
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

export function withFile<T>(path: string, flags: string | number, work: (fd: number) => T): T {
  const fd = openSync(path, flags, PRIVATE_FILE);
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

export function writeDurably(path: string, data: string | Uint8Array): void {
  withFile(path, 'wx', (fd) => {
    writeFileSync(fd, data);
    fsyncSync(fd);
  });
}

/** Windows only flushes a file that is open for writing. */
const SYNC_FLAGS = WINDOWS ? 'r+' : 'r';

/** What a flush says of a folder that has since been moved, that we may not read, or whose filesystem flushes none. */
const FOLDER_NOT_FLUSHED = ['ENOENT', 'EACCES', 'EINVAL', 'ENOTSUP'];

export function syncFiles(paths: string[], signal?: AbortSignal): Promise<void> {
  return syncTogether(paths, [], signal);
}

/** Windows cannot flush a folder, and NTFS has no need. */
export async function syncFolders(paths: string[]): Promise<void> {
  if (!WINDOWS) await syncTogether(paths, FOLDER_NOT_FLUSHED);
}

export function syncFolder(path: string): void {
  if (!WINDOWS) unless(FOLDER_NOT_FLUSHED, () => withFile(path, 'r', fsyncSync));
}

/** Flushes several at a time, which lets the filesystem serve them with one write of its journal. */
async function syncTogether(paths: string[], ignoredCodes: string[], signal?: AbortSignal): Promise<void> {
  const queue = paths.values();
  const worker = async (): Promise<void> => {
    for (const path of queue) {
      signal?.throwIfAborted();
      try {
        const fd = openSync(path, SYNC_FLAGS);
        await promisify(fsync)(fd).finally(() => closeSync(fd));
      } catch (error) {
        if (!ignoredCodes.includes(errorCode(error) ?? '')) throw error;
      }
    }
  };
  for (const result of await Promise.allSettled(Array.from({ length: FLUSHES_AT_ONCE }, worker))) {
    if (result.status === 'rejected') throw result.reason;
  }
}

/** Windows refuses to rename or delete what is open elsewhere, which for a virus scanner lasts only a moment. */
function whenFree(path: string, work: () => void): void {
  for (let waitMs = 10; ; waitMs *= 2) {
    try {
      work();
      return;
    } catch (error) {
      if (!WINDOWS || !['EPERM', 'EBUSY', 'EACCES'].includes(errorCode(error) ?? '')) throw error;
      if (waitMs > 1000) {
        throw new BusyError(`${path} is open in another program, or is protected. Close that program and try again.`);
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, waitMs);
    }
  }
}

export function rename(from: string, to: string): void {
  whenFree(to, () => renameSync(from, to));
}

export function removeFile(path: string): void {
  whenFree(path, () => unlessMissing(() => unlinkSync(path)));
}

export function removeTree(path: string): void {
  rmSync(path, { recursive: true, force: true, maxRetries: 3 });
}

export function removeIfEmpty(folder: string): void {
  unless(['ENOENT', 'ENOTDIR', 'ENOTEMPTY', 'EEXIST', 'EBUSY'], () => rmdirSync(folder));
}

/** What `link` says across filesystems, on one without hard links, and about another user's file. */
const CANNOT_LINK = ['EXDEV', 'EPERM', 'ENOTSUP', 'ENOSYS', 'EMLINK', 'EISDIR', 'EINVAL'];

/** Gives a file a second name, which costs no copy and never overwrites. False where that cannot be done. */
export function tryLink(from: string, to: string): boolean {
  return (
    unless(CANNOT_LINK, () => {
      linkSync(from, to);
      return true;
    }) ?? false
  );
}

/** Copies a file with its mode and time. */
export function copy(from: string, to: string, { durable }: { durable: boolean }): void {
  const original = statSync(from);
  copyFileSync(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  setMode(to, PRIVATE_FILE);
  setMtime(to, original.mtimeMs);
  if (durable) withFile(to, SYNC_FLAGS, fsyncSync);
  setMode(to, permissions(original));
}

export function linkOrCopy(from: string, to: string): void {
  if (!tryLink(from, to)) copy(from, to, { durable: true });
}

/** Runs `make`, which puts something in `folder`. The result removes the folders made for it, if they are empty. */
export function makeIn(folder: string, make: () => void): () => void {
  const made: string[] = [];
  const removeFolders = (): void => {
    for (const path of made) tidy(() => removeIfEmpty(path));
  };
  for (let attempt = 1; ; attempt++) {
    for (let path = folder; !existsSync(path) && path !== dirname(path); path = dirname(path)) made.push(path);
    try {
      mkdirSync(folder, { recursive: true, mode: PRIVATE_FOLDER });
      make();
      return removeFolders;
    } catch (error) {
      // Another baton may have just removed the empty folder.
      if (errorCode(error) === 'ENOENT' && attempt < 5) continue;
      removeFolders();
      throw error;
    }
  }
}
