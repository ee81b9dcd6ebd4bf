import { lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { unlessMissing } from '../base/disk.ts';
import { isBinary } from './format.ts';
import type { Repository } from './repository.ts';
import { EXECUTABLE, FILE, foldersAbove, LINK } from './tree.ts';

export interface WorkingFile {
  mode: string;
  bytes: Buffer;
}

/** The files of a checkout as they are on the disk. No link is ever followed. */
export class Checkout {
  readonly top: string;
  readonly #repository: Repository;
  readonly #stats = new Map<string, Stats | undefined>();
  readonly #crlf = new Set<string>();

  constructor(repository: Repository, top = repository.top) {
    this.#repository = repository;
    this.top = top;
  }

  /** Returns undefined also for what lies behind a link. */
  stat(path: string): Stats | undefined {
    if (!this.#stats.has(path)) {
      const parent = foldersAbove(path).at(-1);
      const isReached = parent === undefined || this.stat(parent)?.isDirectory();
      this.#stats.set(path, isReached ? unlessMissing(() => lstatSync(join(this.top, path))) : undefined);
    }
    return this.#stats.get(path);
  }

  /** The file as git would store it. `known` is its last stored mode, for a disk that keeps none. */
  read(path: string, known = FILE, hadCarriageReturns: () => boolean = () => false): WorkingFile | undefined {
    const stats = this.stat(path);
    if (stats?.isSymbolicLink()) return { mode: LINK, bytes: readlinkSync(join(this.top, path), 'buffer') };
    if (!stats?.isFile()) return undefined;
    const bytes = readFileSync(join(this.top, path));
    if (known === LINK && !this.hasLinks) return { mode: LINK, bytes };
    const isExecutable = this.#repository.isOn('core.filemode', true) ? stats.mode & 0o100 : known === EXECUTABLE;
    const isConverted = this.#crlf.has(path) && !isBinary(bytes) && !hadCarriageReturns();
    const stored = isConverted ? Buffer.from(bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1') : bytes;
    return { mode: isExecutable ? EXECUTABLE : FILE, bytes: stored };
  }

  /** Stored bytes with the line ends that git would check them out with. */
  toDisk(path: string, bytes: Buffer): Buffer {
    if (!this.#crlf.has(path) || isBinary(bytes) || bytes.includes('\r')) return bytes;
    return Buffer.from(bytes.toString('latin1').replaceAll('\n', '\r\n'), 'latin1');
  }

  get hasLinks(): boolean {
    return this.#repository.isOn('core.symlinks', true);
  }

  /** Learns which paths get CRLF, by the attributes in the checkout or in `index`. Returns the filter of each that has one. */
  learnAttributes(paths: Iterable<string>, index?: string): Map<string, string> {
    const repository = this.#repository;
    const input = Array.from(paths, (path) => `${path}\0`).join('');
    const args = ['check-attr', '-z', '--stdin', ...(index ? ['--cached'] : []), 'text', 'eol', 'filter'];
    const fields = input ? repository.fields(args, { input, index }) : [];
    const usual = repository.config.get('core.eol') ?? 'native';
    const textGetsCrlf =
      repository.config.get('core.autocrlf') !== 'input' &&
      (usual === 'crlf' || (usual === 'native' && repository.host.os === 'windows'));
    const filters = new Map<string, string>();
    for (let at = 0; at < fields.length; at += 9) {
      const [path, , text, , , eol, , , filter] = fields.slice(at, at + 9);
      const bySetting = repository.isOn('core.autocrlf') || (text !== 'unspecified' && textGetsCrlf);
      if (text !== 'unset' && (eol === 'crlf' || (eol !== 'lf' && bySetting))) this.#crlf.add(path);
      if (filter !== 'unspecified' && filter !== 'unset') filters.set(path, filter);
    }
    return filters;
  }

  /** Whether a file can be at this path once the paths in `removed` are gone. */
  hasRoomFor(path: string, removed: ReadonlySet<string>): boolean {
    const isPassable = (folder: string): boolean => (this.stat(folder)?.isDirectory() ?? true) || removed.has(folder);
    const stats = this.stat(path);
    if (!foldersAbove(path).every(isPassable)) return false;
    if (stats?.isDirectory()) return this.isEmptiedBy(path, removed);
    return !stats || stats.isFile() || stats.isSymbolicLink();
  }

  isEmptiedBy(folder: string, removed: ReadonlySet<string>): boolean {
    const entries = readdirSync(join(this.top, folder), { withFileTypes: true });
    return (
      entries.length > 0 &&
      entries.every((entry) => {
        const path = `${folder}/${entry.name}`;
        return entry.isDirectory() ? this.isEmptiedBy(path, removed) : removed.has(path);
      })
    );
  }
}
