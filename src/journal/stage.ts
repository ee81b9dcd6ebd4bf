import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { type Host, stateDir } from '../base/host.ts';
import type { RowChange } from './changes.ts';
import { explainFailure } from './errors.ts';
import { makeIn, PRIVATE_FILE, PRIVATE_FOLDER, removeTree, syncFiles, tidy } from './files.ts';
import { ownedName, sweep } from './owner.ts';
import { RowFileWriter } from './row-file.ts';

export { stampOf } from './files.ts';

const PREFIX = 'baton-stage-';
const DAY_MS = 24 * 60 * 60 * 1000;

/** Removes the stages that killed processes left in a folder. */
export function sweepStages(folder: string): void {
  tidy(() => sweep(folder, PREFIX, DAY_MS));
}

/** A private folder for what a plan will write. It lies beside the journal, so that a commit need not copy. */
export class Stage {
  readonly #parent: string;
  #made?: { folder: string; removeParents: () => void };
  #count = 0;
  readonly #isDry: boolean;
  readonly #unflushed: string[] = [];
  #flushing = Promise.resolve();

  constructor(host: Host, { dryRun = false }: { dryRun?: boolean } = {}) {
    this.#parent = dryRun ? tmpdir() : stateDir(host);
    this.#isDry = dryRun;
  }

  /** A fresh file name for the caller to write. */
  path(): string {
    this.#made ??= explained(() => {
      sweepStages(this.#parent);
      const folder = join(this.#parent, ownedName(PREFIX));
      return { folder, removeParents: makeIn(this.#parent, () => mkdirSync(folder, PRIVATE_FOLDER)) };
    });
    return `${this.#made.folder}${sep}${this.#count++}`;
  }

  /** Writes a private file and returns its path. */
  write(data: string | Uint8Array | Iterable<string | Uint8Array>): string {
    const path = this.path();
    const chunks = typeof data === 'string' || data instanceof Uint8Array ? [data] : data;
    const fd = explained(() => openSync(path, 'wx', PRIVATE_FILE));
    try {
      // A failure to read a chunk is its source's, and no failure to write.
      for (const chunk of chunks) explained(() => writeFileSync(fd, chunk));
    } finally {
      closeSync(fd);
    }
    return path;
  }

  /** Streams row changes to a file and returns its path. */
  rows(changes: Iterable<RowChange>): string {
    const path = this.path();
    explained(() => {
      const writer = new RowFileWriter<RowChange>(path);
      try {
        for (const change of changes) writer.add(change);
        writer.flush();
      } finally {
        writer.close();
      }
    });
    return path;
  }

  /** Starts on its way to the disk a file that will probably land as it is, so that the commit has less to wait for. */
  flushEarly(path: string): void {
    if (this.#isDry || this.#unflushed.push(path) > 1) return;
    this.#flushing = this.#flushing.then(() => syncFiles(this.#unflushed.splice(0)));
    this.#flushing.catch(() => {});
  }

  /** To be awaited before the commit, since a failure to write is reported to only one flush. */
  flushed(): Promise<void> {
    return this.#flushing.catch((error: unknown) => Promise.reject(explainFailure(error)));
  }

  /** Removes the stage and the empty folders that were made for it. Never throws: a later run sweeps what is left. */
  discard(): void {
    const made = this.#made;
    if (!made) return;
    this.#made = undefined;
    this.#unflushed.length = 0;
    tidy(() => removeTree(made.folder));
    made.removeParents();
  }
}

function explained<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw explainFailure(error);
  }
}
