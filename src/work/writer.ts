import { copyFileSync, existsSync, readFileSync, readlinkSync, statSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { deflateSync } from 'node:zlib';
import type { Change, Comparison } from '../journal/changes.ts';
import { type Stage, stampOf } from '../journal/stage.ts';
import { firstFree, removedBy } from './merge.ts';
import type { Repository } from './repository.ts';
import type { Route } from './route.ts';
import { type Edits, EXECUTABLE, foldersAbove, LINK, SUBMODULE } from './tree.ts';

const FILES_AT_ONCE = 256;

/** Describes a route as changes for the journal. git itself changes nothing, so no hook or filter can run. */
export class Writer {
  readonly changes: Change[] = [];
  /** Written files that git would have put through a filter. */
  filtered: string[] = [];
  readonly #repository: Repository;
  readonly #route: Route;
  readonly #stage: Stage;
  readonly #gitDir: string;
  readonly #folders = new Set<string>();
  /** What the user's umask lets a new file have, as the checkout's own folder shows. */
  readonly #allowed: number;

  constructor(repository: Repository, route: Route, stage: Stage) {
    this.#repository = repository;
    this.#route = route;
    this.#stage = stage;
    this.#allowed = statSync(repository.top).mode & 0o775;
    const isFree = (path: string): boolean => !existsSync(path);
    const own = join(repository.commonDir, 'worktrees', basename(route.checkout.top).replace(/[^\w-]/g, '-'));
    this.#gitDir = route.how === 'worktree' ? firstFree(own, isFree) : repository.gitDir;
  }

  /** The files by which git shows that it is at work on what this changes. */
  get locks(): string[] {
    const ref = join(this.#repository.commonDir, 'refs/heads', this.#route.moves ?? '');
    return [join(this.#gitDir, 'index'), join(this.#gitDir, 'HEAD'), ref].map((path) => `${path}.lock`);
  }

  /** Loose objects, as gitformat-loose(5) has them. They come first, so that nothing ever names a missing one. */
  addObjects(): Change[] {
    const { stored } = this.#route.rebuilt.objects;
    const present = this.#repository.describe(stored.keys());
    const start = this.changes.length;
    for (const [id, { type, bytes }] of stored) {
      if (present.has(id)) continue;
      const path = join(this.#repository.commonDir, 'objects', id.slice(0, 2), id.slice(2));
      const staged = this.#stage.write(deflateSync(Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes])));
      this.#makeFolder(dirname(path));
      this.changes.push({ kind: 'create', path, staged, mode: this.#allowed & 0o444, stays: true });
    }
    return this.changes.splice(start);
  }

  addCheckout(writes: Edits): void {
    const { how, checkout } = this.#route;
    const index = this.#stageIndex();
    if (how === 'worktree') {
      this.put(join(checkout.top, '.git'), `gitdir: ${this.#gitDir.replaceAll('\\', '/')}\n`);
      this.put(join(this.#gitDir, 'gitdir'), `${checkout.top.replaceAll('\\', '/')}/.git\n`);
      this.put(join(this.#gitDir, 'commondir'), '../..\n');
    }
    const written = [...writes].flatMap(([path, entry]) => (entry ? path : []));
    this.filtered = [...checkout.learnAttributes(written, how === 'merge' ? undefined : index).keys()];
    this.#removeFiles(writes);
    this.#writeFiles(writes);
    if (index) this.#place(join(this.#gitDir, 'index'), index, `${this.#repository.hash}-index`);
    this.#moveRefs();
  }

  put(path: string, text: string): void {
    if (!existsSync(path) || readFileSync(path, 'utf8') !== text) this.#place(path, this.#stage.write(text), 'bytes');
  }

  #place(path: string, staged: string, compare: Comparison): void {
    const before = stampOf(path);
    this.#makeFolder(dirname(path));
    if (before) this.changes.push({ kind: 'replace', path, staged, before, compare });
    else this.changes.push({ kind: 'create', path, staged, mode: this.#allowed & 0o666, compare });
  }

  /** The journal would make them private. */
  #makeFolder(path: string): void {
    if (this.#folders.has(path) || path === dirname(path)) return;
    this.#folders.add(path);
    if (!existsSync(dirname(path))) this.#makeFolder(dirname(path));
    this.changes.push({ kind: 'create-folder', path, mode: this.#allowed });
  }

  #stageIndex(): string | undefined {
    const { indexEdits } = this.#route;
    if (indexEdits.size === 0) return undefined;
    const [own, index] = [join(this.#gitDir, 'index'), this.#stage.path()];
    if (existsSync(own)) {
      copyFileSync(own, index);
      // By this time git tells which cached states it can believe.
      const { atime, mtime } = statSync(own);
      utimesSync(index, atime, mtime);
    }
    const none = { mode: '0', id: '0'.repeat(this.#repository.hash === 'sha1' ? 40 : 64) };
    const rows = [...indexEdits].sort(([, a], [, b]) => Number(Boolean(a)) - Number(Boolean(b)));
    const input = rows.map(([path, { mode, id } = none]) => `${mode} ${id}\t${path}\0`).join('');
    this.#repository.bytes(['update-index', '-z', '--index-info'], { input, index });
    return index;
  }

  #removeFiles(writes: Edits): void {
    const { checkout } = this.#route;
    for (const [name, entry] of writes) {
      const [path, stats] = [join(checkout.top, name), checkout.stat(name)];
      if (stats?.isSymbolicLink()) this.changes.push({ kind: 'remove-link', path, target: readlinkSync(path) });
      else if (stats?.isFile() && (!entry || entry.mode === SUBMODULE || (entry.mode === LINK && checkout.hasLinks)))
        this.changes.push({ kind: 'remove', path, before: { size: stats.size, mtimeMs: stats.mtimeMs } });
    }
    const removed = removedBy(writes);
    const needed = new Set([...writes].flatMap(([path, entry]) => (entry ? foldersAbove(path) : [])));
    for (const folder of [...new Set([...removed].flatMap(foldersAbove))].sort().reverse()) {
      if (needed.has(folder) || !checkout.stat(folder)?.isDirectory() || !checkout.isEmptiedBy(folder, removed))
        continue;
      this.changes.push({ kind: 'remove-folder', path: join(checkout.top, folder) });
    }
  }

  #writeFiles(writes: Edits): void {
    const { checkout, rebuilt } = this.#route;
    const files = [...writes].flatMap(([name, entry]) => (entry ? { name, ...entry } : []));
    // Links come last, so that nothing is written through one, even on a disk that ignores letter case.
    const links: Change[] = [];
    for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
      const some = files.slice(start, start + FILES_AT_ONCE);
      const bytesOf = rebuilt.objects.readAll(some.flatMap(({ mode, id }) => (mode === SUBMODULE ? [] : id)));
      for (const { name, mode, id } of some) {
        const path = join(checkout.top, name);
        if (mode === SUBMODULE && !foldersAbove(name).every((above) => checkout.stat(above)?.isDirectory() ?? true))
          continue;
        for (const folder of foldersAbove(name)) this.#makeFolder(join(checkout.top, folder));
        if (mode === SUBMODULE) this.#makeFolder(path);
        else if (mode === LINK && checkout.hasLinks)
          links.push({ kind: 'create-link', path, target: bytesOf(id).toString() });
        else this.#writeFile(name, checkout.toDisk(name, bytesOf(id)), mode === EXECUTABLE);
      }
    }
    for (const link of links) this.changes.push(link);
  }

  #writeFile(name: string, bytes: Buffer, isExecutable: boolean): void {
    const { checkout } = this.#route;
    const stats = checkout.stat(name);
    const readable = (stats?.isFile() ? stats.mode : this.#allowed) & 0o666;
    const mode = isExecutable ? readable | ((readable & 0o444) >> 2) : readable;
    const file = { path: join(checkout.top, name), staged: this.#stage.write(bytes), mode, compare: 'bytes' } as const;
    if (!stats?.isFile()) this.changes.push({ kind: 'create', ...file });
    else
      this.changes.push({
        kind: 'replace',
        ...file,
        before: { size: stats.size, mtimeMs: stats.mtimeMs },
        shared: false,
      });
  }

  #moveRefs(): void {
    const { commonDir } = this.#repository;
    const { how, branch, moves, rebuilt } = this.#route;
    const ref = moves === 'HEAD' ? moves : `refs/heads/${moves}`;
    if (moves && rebuilt.head && this.#repository.ask(['rev-parse', '--verify', '-q', ref]) !== rebuilt.head)
      this.put(join(moves === 'HEAD' ? this.#gitDir : commonDir, ref), `${rebuilt.head}\n`);
    if (how !== 'merge') this.put(join(this.#gitDir, 'HEAD'), `ref: refs/heads/${branch}\n`);
  }
}
