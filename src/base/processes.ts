import { closeSync, constants, existsSync, openSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { isFolder, readText } from './disk.ts';
import { errorCode } from './errors.ts';
import type { Host } from './host.ts';

/** Opening a file with these flags fails while it is in use: `O_EXLOCK` on macOS, `UV_FS_O_EXLOCK` on Windows. */
const EXCLUSIVE = process.platform === 'win32' ? 0x10000000 : 0x20 | constants.O_NONBLOCK;

/**
 * The files on which a process holds a lock. A lock file outlives its lock, so it proves nothing itself.
 * Node cannot try a lock on Linux: `ifUnknown` is the answer where the kernel does not list them.
 */
export function lockedAmong(paths: string[], ifUnknown = false): string[] {
  const files = paths.flatMap((path) => {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats ? { path, inode: String(stats.ino) } : [];
  });
  if (files.length === 0 || process.platform !== 'linux')
    return files.map(({ path }) => path).filter(refusesExclusiveUse);
  const table = readText('/proc/locks');
  // The device is left aside: on btrfs and overlays, this table numbers it otherwise than `stat` does.
  const locked = new Set(table?.match(/(?<= [\da-f]+:[\da-f]+:)\d+/g));
  return files.flatMap(({ path, inode }) => ((table === undefined ? ifUnknown : locked.has(inode)) ? path : []));
}

export function isAnyLocked(paths: string[]): boolean {
  return lockedAmong(paths).length > 0;
}

function refusesExclusiveUse(path: string): boolean {
  try {
    closeSync(openSync(path, constants.O_RDONLY | EXCLUSIVE));
    return false;
  } catch (error) {
    if (errorCode(error) === 'EAGAIN' || errorCode(error) === 'EBUSY') return true;
    if (errorCode(error) === 'ENOENT') return false;
    throw error;
  }
}

export function isAlive(pid: unknown): boolean {
  if (typeof pid !== 'number' || !Number.isInteger(pid) || pid <= 0) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** A relative folder on the PATH is passed over, since it could lie in a project that someone else wrote. */
export function findCommand({ env, home, os }: Host, command: string, folders: string[] = []): string | undefined {
  const searched = (env.PATH ?? env.Path ?? '').split(delimiter).filter(isAbsolute);
  const names = os === 'windows' ? [`${command}.exe`, `${command}.cmd`] : [command];
  return [...searched, ...folders.map((folder) => join(home, folder))]
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find((path) => existsSync(path) && !isFolder(path));
}
