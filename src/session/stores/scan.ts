import { type Dirent, statSync } from 'node:fs';
import { join } from 'node:path';
import type { FileCache } from '../../base/caches.ts';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import { BusyError, errorCode, errorMessage } from '../../base/errors.ts';
import type { Session } from '../adapter.ts';

/** These are faults of the machine, which the next file would meet too. */
const EXHAUSTED = new Set(['ENOSPC', 'EDQUOT', 'EMFILE', 'ENFILE', 'ENOMEM']);

const REASONS = new Map([
  ['EACCES', 'permission to read it is denied'],
  ['EPERM', 'permission to read it is denied'],
  ['ELOOP', 'it is a link that leads back to itself'],
]);

/** One pass over a store, in which a file or folder that cannot be read costs only itself, and is named. */
export class Scan {
  /** Why each path was passed over. */
  readonly skipped = new Map<string, string>();
  /** The sessions that earlier listings found, by their logs' paths. */
  readonly cache?: FileCache<Session>;

  constructor(cache?: FileCache<Session>) {
    this.cache = cache;
  }

  skip(path: string, reason: string): undefined {
    if (!this.skipped.has(path)) this.skipped.set(path, reason.replace(/\.$/, ''));
  }

  /** Returns undefined if `read` fails. A path that has vanished meanwhile is no problem. */
  read<T>(path: string, read: () => T): T | undefined {
    try {
      return unlessMissing(read);
    } catch (error) {
      const code = errorCode(error) ?? '';
      if (EXHAUSTED.has(code) || error instanceof BusyError) throw error;
      return this.skip(path, REASONS.get(code) ?? errorMessage(error));
    }
  }

  /** As `read`, for a path that must be a regular file. Opening a named pipe would wait for ever. */
  readFile<T>(path: string, read: () => T): T | undefined {
    return this.read(path, () => (statSync(path).isFile() ? read() : this.skip(path, 'it is not a regular file')));
  }

  entries(folder: string): Dirent[] {
    return this.read(folder, () => entriesOf(folder)) ?? [];
  }

  /** The folders in `parent`, and then the links, which may lead to folders. */
  folders(parent: string): string[] {
    const entries = this.entries(parent);
    const found = [...entries.filter((each) => each.isDirectory()), ...entries.filter((each) => each.isSymbolicLink())];
    return found.map(({ name }) => join(parent, name));
  }

  /** A sentence for each path that was passed over. */
  problems(): string[] {
    return [...this.skipped].map(([path, reason]) => `Left out ${path}: ${reason}.`);
  }
}
