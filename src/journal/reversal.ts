import { readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import type { Change, ChangeLink, FileStamp, MovePath } from './changes.ts';
import { digestOf } from './digests.ts';
import { copy, entryOf, isUnchanged, PRIVATE_FILE, permissions, setMode, stampOf } from './files.ts';
import { Forecast } from './forecast.ts';
import { compareTail, withoutLines } from './lines.ts';
import { withoutEdit, withoutSettings } from './merge.ts';
import type { Stage } from './stage.ts';
import {
  type AppendStep,
  type CreateStep,
  isLinkTo,
  isTaken,
  type RemoveStep,
  type ReplaceStep,
  type RowsStep,
  type Step,
} from './steps.ts';

export interface Finding {
  path: string;
  problem: string;
}

/** A file that an operation wrote, as it is now. */
interface Present {
  source: string;
  stamp: FileStamp;
}

/** Works out the changes that take back an operation's steps, given what has happened since. */
export class Reversal {
  readonly changes: Change[] = [];
  /** What undoing would discard. */
  readonly conflicts: Finding[] = [];
  /** Files of the operation that are no longer there. */
  readonly missing: string[] = [];
  readonly #forecast = new Forecast<'restored'>();
  readonly #folder: string;
  readonly #stage?: Stage;
  readonly #keptDatabases = new Set<string>();

  /** Without a stage nothing is written, and the changes only serve to describe the undo. */
  constructor(folder: string, steps: Step[], stage?: Stage) {
    this.#folder = folder;
    this.#stage = stage;
    for (const step of steps.toReversed()) {
      if (step.kind === 'rows') this.#rows(step, steps);
      else if (step.kind === 'move') this.#move(step);
      else if (step.kind === 'remove') this.#remove(step);
      else if (step.kind === 'create' || step.kind === 'replace' || step.kind === 'append') this.#written(step);
      else if ('target' in step) this.#link(step);
      else if (step.kind === 'remove-folder') this.changes.push({ ...step, kind: 'create-folder' });
      else this.#createdFolder(step.path);
    }
  }

  /** A database that the operation made goes only if nothing has used it. Otherwise just the rows do. */
  #rows({ path, saved, fresh }: RowsStep, steps: Step[]): void {
    if (fresh && steps.some((step) => 'after' in step && step.path === path && isUnchanged(path, step.after))) return;
    this.#keptDatabases.add(path);
    if (entryOf(path)) this.changes.push({ kind: 'rows', database: path, staged: join(this.#folder, saved) });
    else this.missing.push(path);
  }

  #move({ from, to }: MovePath): void {
    const [moved, origin] = [this.#forecast.find(to), this.#forecast.find(from)];
    if (!moved.note && !(moved.source && entryOf(moved.source))) {
      this.missing.push(to);
      return;
    }
    if (origin.source && isTaken(origin.source, moved.source ?? to)) {
      this.conflicts.push({ path: from, problem: 'exists again' });
    }
    this.changes.push({ kind: 'move', from: to, to: from });
    this.#forecast.move(to, from);
  }

  #remove({ path, saved }: RemoveStep): void {
    const staged = join(this.#folder, saved);
    if (this.#present(path)) this.conflicts.push({ path, problem: 'exists again' });
    this.changes.push({ kind: 'create', path, staged, mode: permissions(statSync(staged)) });
    this.#forecast.set(path, 'restored');
  }

  #link({ kind, path, target }: ChangeLink): void {
    const { source } = this.#forecast.find(path);
    const isThere = source !== undefined && entryOf(source) !== undefined;
    if (kind === 'remove-link') {
      if (isThere) this.conflicts.push({ path, problem: 'exists again' });
      this.changes.push({ kind: 'create-link', path, target });
    } else if (!isThere) this.missing.push(path);
    else if (isLinkTo(source, target)) this.changes.push({ kind: 'remove-link', path, target });
    else this.conflicts.push({ path, problem: 'has changed' });
    this.#forecast.set(path);
  }

  #createdFolder(path: string): void {
    this.changes.push({ kind: 'remove-folder', path });
    this.#forecast.set(path);
  }

  #written(step: CreateStep | ReplaceStep | AppendStep): void {
    if (this.#keptDatabases.has(step.path) || (step.kind === 'create' && step.stays)) return;
    const present = this.#present(step.path);
    if (!present) this.missing.push(step.path);
    else if (step.kind === 'append') this.#append(step, present);
    else if (!isAsWritten(present.source, step)) this.#edited(step, present);
    else if (step.kind === 'create') this.#delete(step.path, present);
    else this.#replace(step.path, present, join(this.#folder, step.saved), undefined, step.modeBefore);
  }

  #edited(step: CreateStep | ReplaceStep, present: Present): void {
    const original = step.kind === 'replace' ? join(this.#folder, step.saved) : undefined;
    const merged = step.savedEdit && merge(original, join(this.#folder, step.savedEdit), present.source);
    if (merged) this.#replace(step.path, present, this.#stage?.write(merged));
    else this.#changed(present, step.after.size);
  }

  #append({ path, saved, shared, before }: AppendStep, present: Present): void {
    const added = join(this.#folder, saved);
    const offset = before?.size ?? 0;
    if (shared) {
      const rest = withoutLines(present.source, offset, added, { shifted: true });
      const mtimeMs = rest.length === offset ? before?.mtimeMs : undefined;
      if (!before && rest.length === 0) this.#delete(path, present);
      else if (rest.length < present.stamp.size) this.#replace(path, present, this.#stage?.write(rest), mtimeMs);
    } else if (compareTail(present.source, offset, added) === 'other') {
      this.#changed(present, offset + statSync(added).size);
    } else {
      this.#replace(path, present, this.#stageStart(present.source, offset), before.mtimeMs);
    }
  }

  #stageStart(source: string, length: number): string | undefined {
    const staged = this.#stage?.path();
    if (staged) {
      copy(source, staged, { durable: false });
      setMode(staged, PRIVATE_FILE);
      truncateSync(staged, length);
    }
    return staged;
  }

  #delete(path: string, { stamp }: Present): void {
    this.changes.push({ kind: 'remove', path, before: stamp });
    this.#forecast.set(path);
  }

  #replace(path: string, { stamp }: Present, staged = '', mtimeMs?: number, mode?: number): void {
    this.changes.push({ kind: 'replace', path, staged, before: stamp, mtimeMs, mode });
  }

  #changed({ source, stamp }: Present, sizeThen: number): void {
    this.conflicts.push({ path: source, problem: stamp.size > sizeThen ? 'has grown' : 'has changed' });
  }

  #present(path: string): Present | undefined {
    const { source } = this.#forecast.find(path);
    const stamp = source && stampOf(source);
    return stamp ? { source, stamp } : undefined;
  }
}

function isAsWritten(path: string, { after, content }: CreateStep | ReplaceStep): boolean {
  return isUnchanged(path, after) || (content !== undefined && digestOf(path, content.compare) === content.digest);
}

/** Without `originalPath`, the operation made the file. */
function merge(originalPath: string | undefined, editedPath: string, currentPath: string): Buffer | undefined {
  const [original, edited, current] = [originalPath, editedPath, currentPath].map((path) =>
    path ? readFileSync(path, 'latin1') : '',
  );
  const byKeys = (): Buffer | undefined => {
    const [was, wrote, now] = [original, edited, current].map((text) => Buffer.from(text, 'latin1').toString());
    const text = /\.jsonc?$/i.test(currentPath) ? withoutSettings(was, wrote, now, currentPath) : undefined;
    return text === undefined ? undefined : Buffer.from(text);
  };
  const merged = withoutEdit(original, edited, current);
  // Lines that merge cleanly can still leave a comma dangling.
  if (merged === undefined || ((!original || isJson(original)) && isJson(current) && !isJson(merged))) return byKeys();
  return Buffer.from(merged, 'latin1');
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text.replace(/^\xef\xbb\xbf/, ''));
    return true;
  } catch {
    return false;
  }
}
