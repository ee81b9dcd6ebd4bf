import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unlessMissing } from './disk.ts';
import type { Host } from './host.ts';

// Keeping what was read from the disk for as long as it is still true.

/** A file's times move in steps, of up to two seconds on some disks. A second change within a step would not show. */
const isRecent = (time: number): boolean => Math.abs(Date.now() - time) <= (time % 1000 === 0 ? 2000 : 20);

/**
 * Differs after any change to these files or folders: unlike the time of modification, `ctime` cannot be set back.
 * Returns undefined if one of them has changed too lately for that to hold.
 */
function stampOf(paths: string[]): string | undefined {
  let stamp = '';
  for (const path of paths) {
    const stats = unlessMissing(() => statSync(path, { throwIfNoEntry: false }));
    if (stats && (isRecent(stats.mtimeMs) || isRecent(stats.ctimeMs))) return undefined;
    stamp += stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs};` : ';';
  }
  return stamp;
}

/** Makes `read`, which goes by the names in a folder, run again only when they may have changed. */
export function untilChanged<Reading>(read: (folder: string) => Reading): (folder: string) => Reading {
  const kept = new Map<string, { stamp: string; reading: Reading }>();
  return (folder) => {
    const stamp = stampOf([folder]);
    const known = kept.get(folder);
    if (known && known.stamp === stamp) return known.reading;
    const reading = read(folder);
    if (stamp) kept.set(folder, { stamp, reading });
    return reading;
  };
}

function cacheDir({ home, os, env }: Host): string {
  if (env.XDG_CACHE_HOME) return join(env.XDG_CACHE_HOME, 'baton');
  if (os === 'windows') return join(env.LOCALAPPDATA || join(home, 'AppData', 'Local'), 'baton', 'cache');
  return join(home, os === 'darwin' ? 'Library/Caches' : '.cache', 'baton');
}

/** So few files are read about as quickly as a cache. */
const FEWEST_ENTRIES = 50;

interface Entry<Value> {
  stamp?: string;
  value?: Value;
}

/** What earlier runs have read from files that have not changed since. It may be deleted or damaged at any time. */
export class FileCache<Value> {
  readonly #path: string;
  readonly #build?: string;
  readonly #saved: Map<string, Entry<Value>>;
  /** The files that this run has looked up, as they were then. */
  readonly #current = new Map<string, Entry<Value>>();

  /** A change to any file in `settings` ends every entry, as does another build of baton. */
  constructor(host: Host, name: string, settings: string[] = []) {
    this.#build = stampOf([fileURLToPath(import.meta.url), ...settings]);
    this.#path = join(cacheDir(host), `${name}.json`);
    try {
      const { build, entries } = JSON.parse(readFileSync(this.#path, 'utf8'));
      this.#saved = new Map(this.#build && build === this.#build ? entries : []);
    } catch {
      this.#saved = new Map();
    }
  }

  /** The values that earlier runs have saved. */
  get saved(): Value[] {
    return [...this.#saved.values()].flatMap(({ value }) => value ?? []);
  }

  /** Returns undefined if the file must be read. `others` are further files, present or not, that the value depends on. */
  lookUp(path: string, others: string[] = []): Value | undefined {
    const stamp = stampOf([path, ...others]);
    const saved = this.#saved.get(path);
    const entry = saved && saved.stamp === stamp ? saved : { stamp };
    this.#current.set(path, entry);
    return entry.value;
  }

  /** Takes what was read after `lookUp`, so that a change during the reading makes it out of date. */
  remember(path: string, value: Value | undefined): void {
    const entry = this.#current.get(path);
    if (entry?.stamp) entry.value = value;
  }

  /** Writes the values that `mayKeep` accepts, and forgets files that are gone. */
  save(mayKeep: (value: Value) => boolean = () => true): void {
    const unasked = [...this.#saved].filter(([path]) => !this.#current.has(path) && existsSync(path));
    const entries = [...unasked, ...this.#current].filter(
      ([, entry]) => entry.value !== undefined && mayKeep(entry.value),
    );
    const isSame =
      entries.length === this.#saved.size && entries.every(([path, entry]) => entry === this.#saved.get(path));
    try {
      if (entries.length < FEWEST_ENTRIES) unlinkSync(this.#path);
      else if (!isSame) this.#write(JSON.stringify({ build: this.#build, entries }));
    } catch {
      // There was none to delete, or the disk is full or read-only. The next run reads the files themselves.
    }
  }

  /** In one step, since another baton may be reading it. */
  #write(text: string): void {
    const temporary = `${this.#path}.${process.pid}`;
    mkdirSync(dirname(temporary), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(temporary, text, { mode: 0o600 });
      renameSync(temporary, this.#path);
    } finally {
      rmSync(temporary, { force: true });
    }
  }
}
