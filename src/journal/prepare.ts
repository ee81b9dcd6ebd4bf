import { accessSync, constants, mkdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import type {
  AppendFile,
  Change,
  ChangeLink,
  ChangeRows,
  Comparison,
  CreateFile,
  MovePath,
  RemoveFile,
  ReplaceFile,
} from './changes.ts';
import { digestOf } from './digests.ts';
import { StalePlanError } from './errors.ts';
import {
  copy,
  entryOf,
  isWithin,
  linkOrCopy,
  PRIVATE_FILE,
  PRIVATE_FOLDER,
  permissions,
  setMode,
  setMtime,
  stampOf,
  statOf,
} from './files.ts';
import { Forecast } from './forecast.ts';
import { appendLines } from './lines.ts';
import {
  type AppendStep,
  appeared,
  type CreateStep,
  expectUnchanged,
  isLinkTo,
  isTaken,
  type PathStep,
  type ReplaceStep,
  type RowsStep,
  type Workplace,
} from './steps.ts';

/** Inside an operation's folder: copies that are only needed until it is committed. */
export const WORK_FOLDER = 'work';

/** What a step will write, which later changes in the plan may still add to. */
interface Content {
  step: CreateStep | ReplaceStep | AppendStep;
  file: string;
  mode: number;
  mtimeMs?: number;
  compare?: Comparison;
}

export interface DatabaseJob {
  step: RowsStep;
  /** The file to open: the database, or the private copy of one that the plan creates. */
  file: string;
  changes: ChangeRows[];
}

const SETTINGS = /\.(jsonc?|toml)$/i;
const MAX_SHARED_BYTES = 64 * MIB;
const UNKNOWN = { size: 0, mtimeMs: 0 };

/** Checks each change against the disk and the changes before it, and saves what it displaces. Changes no user data. */
export class Preparation {
  readonly steps: PathStep[] = [];
  readonly databases = new Map<string, DatabaseJob>();
  readonly #place: Workplace;
  readonly #forecast = new Forecast<Content | 'folder'>();
  readonly #contents: Content[] = [];
  readonly #staged = new Set<string>();
  readonly #folders = new Set<string>();
  readonly #moves: MovePath[] = [];
  #names = 0;

  constructor(place: Workplace) {
    this.#place = place;
  }

  add(change: Change): void {
    if (change.kind === 'move') this.#move(resolve(change.from), resolve(change.to));
    else if (change.kind === 'rows') this.#rows(resolve(change.database), change);
    else if (change.kind === 'create') this.#create(resolve(change.path), change);
    else if (change.kind === 'append') this.#append(this.#follow(change.path), change);
    else if (change.kind === 'replace') this.#replace(this.#follow(change.path), change);
    else if (change.kind === 'remove') this.#remove(resolve(change.path), change);
    else if (change.kind === 'create-folder') this.#createFolder(resolve(change.path), change.mode);
    else if (change.kind === 'remove-folder') this.#removeFolder(resolve(change.path));
    else this.#link({ ...change, path: resolve(change.path) });
  }

  /** What the steps will write. It must be on the disk before it gets a name in the user's folders. */
  filesToSync(): string[] {
    return this.#contents.map(({ file }) => file);
  }

  /** Gives the new files their modes and times, by which rollback and undo will know them. */
  seal(): void {
    for (const { step, file, mode, mtimeMs, compare } of this.#contents) {
      if (step.kind === 'append') {
        linkOrCopy(file, join(this.#place.folder, step.saved));
        continue;
      }
      if (step.savedEdit) {
        copy(file, join(this.#place.folder, step.savedEdit), { durable: true });
      }
      if (compare) step.content = { compare, digest: digestOf(file, compare) };
      if (mtimeMs !== undefined) setMtime(file, mtimeMs);
      const stats = statSync(file);
      if (permissions(stats) !== mode) setMode(file, mode);
      step.staged = file;
      step.after = { size: stats.size, mtimeMs: stats.mtimeMs };
    }
  }

  #create(path: string, { staged, mode = PRIVATE_FILE, mtimeMs, compare, stays, shared }: CreateFile): void {
    this.#createFolder(dirname(path));
    const { source, note } = this.#forecast.find(path);
    if (note) throw twice(path);
    if (source && entryOf(source)) throw appeared(path);
    const savedEdit = shared && statSync(staged).size <= MAX_SHARED_BYTES ? this.#name() : undefined;
    this.#write({
      step: { kind: 'create', path, staged, after: UNKNOWN, stays, savedEdit },
      file: staged,
      mode,
      mtimeMs,
      compare,
    });
  }

  #replace(path: string, { staged, before, mtimeMs, mode, compare, shared = SETTINGS.test(path) }: ReplaceFile): void {
    const { source, saved } = this.#save(path, before);
    const step: ReplaceStep = { kind: 'replace', path, staged, saved, before, after: UNKNOWN };
    if (shared && Math.max(before.size, statSync(staged).size) <= MAX_SHARED_BYTES) step.savedEdit = this.#name();
    const present = permissions(statSync(source));
    if (mode !== undefined && mode !== present) step.modeBefore = present;
    this.#write({ step, file: staged, mode: mode ?? present, mtimeMs, compare });
  }

  #link(step: ChangeLink): void {
    const { kind, path, target } = step;
    if (kind === 'create-link') this.#createFolder(dirname(path));
    const { source, note } = this.#forecast.find(path);
    if (note) throw twice(path);
    if (kind === 'create-link' && source && entryOf(source)) throw appeared(path);
    if (kind === 'remove-link' && !(source && isLinkTo(source, target))) throw new StalePlanError(`${path} changed`);
    this.steps.push(step);
    this.#forecast.set(path);
  }

  #remove(path: string, { before }: RemoveFile): void {
    this.steps.push({ kind: 'remove', path, saved: this.#save(path, before).saved, before });
    this.#forecast.set(path);
  }

  #append(path: string, { staged, before }: AppendFile): void {
    const { source, note } = this.#forecast.find(path);
    if (typeof note === 'object') {
      appendLines(this.#editable(note), staged);
      return;
    }
    if (before) expectUnchanged(source, before, path);
    else this.#createFolder(dirname(path));
    const state = before
      ? { shared: false as const, before }
      : { shared: true as const, before: source ? stampOf(source) : undefined };
    this.#write({ step: { kind: 'append', path, saved: this.#name(), ...state }, file: staged, mode: PRIVATE_FILE });
  }

  #move(from: string, to: string): void {
    const [origin, target] = [this.#forecast.find(from), this.#forecast.find(to)];
    if (!origin.note && !(origin.source && entryOf(origin.source))) throw new StalePlanError(`${from} disappeared`);
    if (target.note || (target.source && isTaken(target.source, origin.source ?? from))) throw appeared(to);
    this.#createFolder(dirname(to));
    const step: MovePath = { kind: 'move', from, to };
    this.steps.push(step);
    this.#moves.push(step);
    this.#forecast.move(from, to);
    this.#folders.clear();
  }

  #createFolder(path: string, mode = PRIVATE_FOLDER): void {
    if (this.#folders.has(path)) return;
    const { source, note } = this.#forecast.find(path);
    if (!note && !(source && entryOf(source)) && path !== dirname(path)) {
      this.#createFolder(dirname(path));
      this.steps.push({ kind: 'create-folder', path, mode });
      this.#forecast.set(path, 'folder');
    } else if (note !== 'folder' && !(source && statOf(source)?.isDirectory())) {
      throw new BatonError(`${path} should be a folder, and is not. Nothing was changed. Move it away and try again.`);
    }
    this.#folders.add(path);
  }

  #removeFolder(path: string): void {
    const { source } = this.#forecast.find(path);
    const found = source ? entryOf(source) : undefined;
    if (!found?.isDirectory()) return;
    this.steps.push({ kind: 'remove-folder', path, mode: permissions(found) });
    this.#forecast.set(path);
    this.#folders.clear();
  }

  #rows(database: string, change: ChangeRows): void {
    const { source, note } = this.#forecast.find(database);
    const fresh = typeof note === 'object';
    if (!fresh && source !== database) throw twice(database);
    if (!fresh && !statOf(database)) throw new StalePlanError(`${database} disappeared`);
    // SQLite would open it read-only without a word, and leave side files behind.
    if (!fresh) accessSync(database, constants.W_OK);
    const path = fresh ? database : realpathSync(database);
    const job = this.databases.get(path) ?? {
      step: { kind: 'rows', path, saved: this.#name(), fresh },
      file: fresh ? this.#editable(note) : path,
      changes: [],
    };
    job.changes.push(change);
    this.databases.set(path, job);
  }

  /** The path at which the file behind a link will be. */
  #follow(given: string): string {
    const { source } = this.#forecast.find(resolve(given));
    if (!source || !entryOf(source)?.isSymbolicLink()) return resolve(given);
    return this.#moves.reduce(
      (path, { from, to }) => (isWithin(path, from) ? to + path.slice(from.length) : path),
      realpathSync(source),
    );
  }

  #save(path: string, before: RemoveFile['before']): { source: string; saved: string } {
    const { source, note } = this.#forecast.find(path);
    if (note) throw twice(path);
    expectUnchanged(source, before, path);
    if (!entryOf(source)?.isFile()) {
      throw new BatonError(`${path} is not an ordinary file, so baton leaves it to you. Nothing was changed.`);
    }
    const saved = this.#name();
    linkOrCopy(source, join(this.#place.folder, saved));
    return { source, saved };
  }

  #write(content: Content): void {
    // Two destinations must not become names of one file.
    if (this.#staged.has(content.file)) this.#editable(content);
    this.#staged.add(content.file);
    this.#contents.push(content);
    this.steps.push(content.step);
    this.#forecast.set(content.step.path, content);
  }

  /** Switches to a private copy of the content, since the stage must stay as it is for another attempt. */
  #editable(content: Content): string {
    const work = join(this.#place.folder, WORK_FOLDER);
    if (dirname(content.file) !== work) {
      const file = join(work, this.#name());
      mkdirSync(work, { recursive: true, mode: PRIVATE_FOLDER });
      copy(content.file, file, { durable: false });
      setMode(file, PRIVATE_FILE);
      content.file = file;
    }
    return content.file;
  }

  #name(): string {
    return String(this.#names++);
  }
}

function twice(path: string): Error {
  return new Error(`the plan changes ${path} in two ways that cannot be combined`);
}
