import { closeSync, constants, openSync, statSync } from 'node:fs';
import { readText } from '../../disk.ts';
import { errorCode } from '../../errors.ts';

/** Opening a file with these flags fails while it is in use: `O_EXLOCK` on macOS, `UV_FS_O_EXLOCK` on Windows. */
const EXCLUSIVE = process.platform === 'win32' ? 0x10000000 : 0x20 | constants.O_NONBLOCK;

/** Whether a process holds a lock on any of these files. A lock file outlives its lock, so it proves nothing itself. */
export function isAnyLocked(paths: string[]): boolean {
  const files = paths.flatMap((path) => {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats ? { path, inode: String(stats.ino) } : [];
  });
  if (files.length === 0) return false;
  if (process.platform !== 'linux') return files.some(({ path }) => refusesExclusiveUse(path));
  // The device is left aside: on btrfs and overlays, this table numbers it otherwise than `stat` does.
  const locked = new Set(readText('/proc/locks')?.match(/(?<= [\da-f]+:[\da-f]+:)\d+/g));
  return files.some(({ inode }) => locked.has(inode));
}

function refusesExclusiveUse(path: string): boolean {
  try {
    closeSync(openSync(path, constants.O_RDONLY | EXCLUSIVE));
    return false;
  } catch (error) {
    if (errorCode(error) === 'EAGAIN' || errorCode(error) === 'EBUSY') return true;
    throw error;
  }
}
