import { closeSync, constants, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, readText } from '../../disk.ts';
import { errorCode } from '../../errors.ts';
import type { Host } from '../../host.ts';
import { tailOf } from '../../rewrite/index.ts';
import { workingFolders } from '../shared/working-folders.ts';
import { Catalog } from './catalog.ts';
import { dataDir } from './layout.ts';
import type { CodexSession } from './list.ts';

export function isOpen(host: Host, { id, catalog }: CodexSession): boolean {
  const open = new Set(openThreads(host));
  if (open.size === 0 || open.has(id)) return open.size > 0;
  const subagents = catalog().descendants(id);
  return subagents.some(({ thread }) => open.has(thread));
}

/** The server serves any folder, and its own says nothing. */
const PROGRAM = /^(\S*\/)?codex(?! app-server)( |$)/;

/** Until its first turn a thread has no rollout, so the program is looked for too. */
export function isRunningIn(host: Host, folder: string): boolean {
  const open = openThreads(host);
  const catalog = open.length > 0 ? Catalog.of(host) : undefined;
  const places = open.flatMap((id) => {
    const rollout = catalog?.live(id);
    return (catalog?.rows?.get(id) ?? (rollout && catalog?.header(rollout)))?.cwd ?? [];
  });
  return [...places, ...workingFolders(PROGRAM)].some((cwd) => tailOf(cwd, folder, host.os));
}

/** The threads that a running Codex has open. It locks a file for each, which a kill leaves behind unlocked. */
function openThreads(host: Host): string[] {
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
