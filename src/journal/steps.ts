import { mkdirSync, readlinkSync, statSync, symlinkSync, truncateSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errorCode } from '../base/errors.ts';
import type { ChangeLink, Comparison, FileStamp, MovePath } from './changes.ts';
import { takeBackCrossing } from './crossing.ts';
import { StalePlanError } from './errors.ts';
import {
  copy,
  entryOf,
  isUnchanged,
  linkOrCopy,
  PRIVATE_FILE,
  PRIVATE_FOLDER,
  permissions,
  removeFile,
  removeIfEmpty,
  rename,
  sameTime,
  setMode,
  setMtime,
  statOf,
  tryLink,
  unless,
  writeDurably,
} from './files.ts';
import { appendLines, compareTail, withoutLines } from './lines.ts';

/**
 * A checked change as the journal holds it, with all that is needed to take it back.
 * `saved` names a file in the operation's folder: the earlier content, the added lines, or a log of rows.
 */
export type Step = PathStep | RowsStep;
export type PathStep = FolderStep | CreateStep | ReplaceStep | RemoveStep | AppendStep | MovePath | ChangeLink;

export interface FolderStep {
  kind: 'create-folder' | 'remove-folder';
  path: string;
  mode: number;
}

interface Compared {
  content?: { compare: Comparison; digest: string };
}

export interface CreateStep extends Compared {
  kind: 'create';
  path: string;
  staged: string;
  after: FileStamp;
  stays?: boolean;
  /** For a shared file, a saved copy of what was written. */
  savedEdit?: string;
}

export interface ReplaceStep extends Compared {
  kind: 'replace';
  path: string;
  staged: string;
  saved: string;
  before: FileStamp;
  after: FileStamp;
  /** For a shared file, a saved copy of what was written. */
  savedEdit?: string;
  /** Set if the step gives the file another mode. */
  modeBefore?: number;
}

export interface RemoveStep {
  kind: 'remove';
  path: string;
  saved: string;
  before: FileStamp;
}

export type AppendStep = { kind: 'append'; path: string; saved: string } & (
  | { shared: false; before: FileStamp }
  | { shared: true; before?: FileStamp }
);

export interface RowsStep {
  kind: 'rows';
  path: string;
  saved: string;
  /** The plan creates this database, and the rows went in before it was put in place. */
  fresh: boolean;
}

export interface Workplace {
  /** The operation's folder. */
  folder: string;
  /** The name under which a file waits beside its destination. */
  tempName: string;
  /** Files that steps have written in place, and that are yet to be flushed. */
  unflushed: string[];
}

/** Each step looks once more just before it acts, since agents do not take baton's lock. */
export function applyStep(step: PathStep, place: Workplace): void {
  switch (step.kind) {
    case 'create-folder':
      makeFolder(step);
      break;
    case 'remove-folder':
      removeIfEmpty(step.path);
      break;
    case 'create':
      createFile(step, place);
      break;
    case 'replace':
      swapIn(step.path, place, (temp) => {
        linkOrCopy(step.staged, temp);
        expectUnchanged(step.path, step.before);
      });
      break;
    case 'remove':
      expectUnchanged(step.path, step.before);
      removeFile(step.path);
      break;
    case 'append':
      if (!step.shared) expectUnchanged(step.path, step.before);
      appendLines(step.path, join(place.folder, step.saved));
      place.unflushed.push(step.path);
      break;
    case 'create-link':
      if (entryOf(step.path)) throw appeared(step.path);
      symlinkSync(step.target, step.path);
      break;
    case 'remove-link':
      if (!isLinkTo(step.path, step.target)) throw new StalePlanError(`${step.path} changed`);
      unlinkSync(step.path);
      break;
    case 'move':
      if (isTaken(step.to, step.from)) throw appeared(step.to);
      rename(step.from, step.to);
  }
}

/**
 * Takes back a step that may be done, half done or not begun, and may itself be repeated.
 * Returns false if the path has been used since, and was left alone for that reason.
 */
export function rollBackStep(step: PathStep, place: Workplace): boolean {
  if (step.kind === 'move') return moveBack(step, place);
  const temp = tempBeside(step.path, place);
  if (entryOf(temp)) removeFile(temp);
  const found = statOf(step.path);
  switch (step.kind) {
    case 'create-folder':
      if (found) removeIfEmpty(step.path);
      return true;
    case 'remove-folder':
      if (!found) makeFolder(step);
      return true;
    case 'create-link':
      if (isLinkTo(step.path, step.target)) unlinkSync(step.path);
      return !entryOf(step.path);
    case 'remove-link':
      if (!entryOf(step.path)) symlinkSync(step.target, step.path);
      return isLinkTo(step.path, step.target);
    case 'create': {
      if (!found) return true;
      const cutByPowerLoss = found.size === 0 || (found.size < step.after.size && sameTime(found, step.after));
      if (!cutByPowerLoss && !isUnchanged(step.path, step.after)) return false;
      removeFile(step.path);
      return true;
    }
    case 'replace':
    case 'remove':
      if (step.kind === 'replace' ? isUnchanged(step.path, step.after) : !found) restore(step, place);
      return isUnchanged(step.path, step.before);
    case 'append':
      return !found || takeBackLines(step, found, place);
  }
}

export function expectUnchanged(source: string | undefined, before: FileStamp, path = source): asserts source {
  if (!source || !isUnchanged(source, before)) throw new StalePlanError(`${path} changed`);
}

export function isLinkTo(path: string, target: string): boolean {
  return entryOf(path)?.isSymbolicLink() === true && readlinkSync(path) === target;
}

export function appeared(path: string): StalePlanError {
  return new StalePlanError(`${path} appeared`);
}

/** Whether something is in the way of a move. Where letter case is ignored, a new spelling finds the entry itself. */
export function isTaken(to: string, from: string): boolean {
  const found = entryOf(to);
  return found !== undefined && !(to.toLowerCase() === from.toLowerCase() && found.ino === entryOf(from)?.ino);
}

function makeFolder({ path, mode }: FolderStep): void {
  unless(['EEXIST'], () => {
    mkdirSync(path, { mode });
    if (mode !== PRIVATE_FOLDER) setMode(path, mode);
  });
}

function createFile({ path, staged }: CreateStep, place: Workplace): void {
  try {
    if (tryLink(staged, path)) return;
  } catch (error) {
    throw errorCode(error) === 'EEXIST' ? appeared(path) : error;
  }
  // Flushing many files together is quicker, but has to open each one again.
  const canReopen = (statSync(staged).mode & PRIVATE_FILE) === PRIVATE_FILE;
  swapIn(path, place, (temp) => {
    copy(staged, temp, { durable: !canReopen });
    if (entryOf(path)) throw appeared(path);
  });
  if (canReopen) place.unflushed.push(path);
}

function tempBeside(path: string, { tempName }: Workplace): string {
  return join(dirname(path), tempName);
}

/** Has `write` make a file beside `path`, then renames it, so that no reader sees half of it. */
function swapIn(path: string, place: Workplace, write: (temp: string) => void): void {
  const temp = tempBeside(path, place);
  try {
    write(temp);
    rename(temp, path);
  } finally {
    // Renaming one name of a file onto another leaves both.
    if (entryOf(temp)) removeFile(temp);
  }
}

/** Renames where it can, since that works on a full disk. */
function restore({ path, saved }: ReplaceStep | RemoveStep, place: Workplace): void {
  const original = join(place.folder, saved);
  if (!entryOf(original)) return;
  mkdirSync(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
  try {
    rename(original, path);
  } catch (error) {
    if (errorCode(error) !== 'EXDEV') throw error;
    swapIn(path, place, (temp) => copy(original, temp, { durable: true }));
  }
}

function moveBack(step: MovePath, place: Workplace): boolean {
  const { from, to } = step;
  takeBackCrossing(step, place);
  if (!entryOf(to)) return true;
  if (isTaken(from, to)) return false;
  mkdirSync(dirname(from), { recursive: true, mode: PRIVATE_FOLDER });
  rename(to, from);
  return true;
}

function takeBackLines(step: AppendStep, found: FileStamp, place: Workplace): boolean {
  const { path, before } = step;
  const added = join(place.folder, step.saved);
  const offset = before?.size ?? 0;
  if (compareTail(path, offset, added) !== 'other') {
    if (!before) removeFile(path);
    else if (!isUnchanged(path, before)) {
      truncateSync(path, offset);
      setMtime(path, before.mtimeMs);
    }
    return true;
  }
  if (!step.shared) return false;
  const rest = withoutLines(path, offset, added);
  if (rest.length < found.size) {
    swapIn(path, place, (temp) => {
      writeDurably(temp, rest);
      setMode(temp, permissions(statSync(path)));
      if (!isUnchanged(path, found)) throw new Error(`${path} is being written to`);
    });
  }
  return true;
}
