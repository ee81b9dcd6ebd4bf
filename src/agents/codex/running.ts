import { closeSync, constants, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, readText } from '../../disk.ts';
import { errorCode } from '../../errors.ts';
import type { Host } from '../../host.ts';
import { dataDir } from './layout.ts';

/** The threads that a running Codex has open. It locks a file for each, which a kill leaves behind unlocked. */
export function openThreads(host: Host): string[] {
  const folder = join(dataDir(host), 'thread-writer-locks');
  const names = entriesOf(folder).flatMap(({ name }) => (/^[^.].*\.lock$/.test(name) ? name : []));
  if (names.length === 0) return [];
  const isHeld = process.platform === 'linux' ? heldByKernelTable() : isHeldAgainstUs;
  return names.filter((name) => isHeld(join(folder, name))).map((name) => name.slice(0, -'.lock'.length));
}

/** Node cannot try a lock on Linux. Where the kernel does not list them, any lock file counts. */
function heldByKernelTable(): (path: string) => boolean {
  const table = readText('/proc/locks');
  return (path) => {
    const inode = statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
    return inode !== undefined && (table?.includes(`:${inode} `) ?? true);
  };
}

/** From <fcntl.h> on macOS and the BSDs. */
const O_SHLOCK = 0x10;

/** Windows refuses to read a locked file, and the others to open it with a lock. */
function isHeldAgainstUs(path: string): boolean {
  const flags = process.platform === 'win32' ? 'r' : constants.O_RDONLY | constants.O_NONBLOCK | O_SHLOCK;
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, flags);
    readSync(descriptor, Buffer.alloc(1));
    return false;
  } catch (error) {
    return errorCode(error) !== 'ENOENT';
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
