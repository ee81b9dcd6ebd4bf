import { createHash } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { entriesOf, pathsBelow, unlessMissing } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Change, ReplaceFile } from '../../journal/changes.ts';
import { entryOf, withFile } from '../../journal/files.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { isTaken } from '../../journal/steps.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches, readChunks } from '../../jsonl/lines.ts';
import { editRecords } from '../../jsonl/records.ts';
import { joinPath, movePath, tailOf } from '../../rewrite/index.ts';
import type { ProjectMove } from '../adapter.ts';
import { mergeMarkdown } from '../extras/merge.ts';

/** Re-roots the members that each hold one path or file URL. */
export function moveFields(holder: Json | undefined, keys: string[], { from, to }: ProjectMove): void {
  for (const key of keys) {
    const path = holder?.text(key);
    const moved = path && movePath(path, from, to);
    if (moved) holder?.set(key, moved);
  }
}

/** Re-roots a member that holds a list of paths. */
export function moveList(holder: Json | undefined, key: string, { from, to }: ProjectMove): void {
  const paths = holder?.value(key);
  if (!Array.isArray(paths)) return;
  const moved = paths.map((path) => (typeof path === 'string' && movePath(path, from, to)) || path);
  if (moved.some((path, index) => path !== paths[index])) holder?.set(key, moved);
}

/** The change that runs a file through `edit`, if that alters it. The file keeps its date. */
export function editFile(
  path: string,
  edit: (batch: Buffer) => Buffer,
  stage: Stage,
  { shared = false } = {},
): ReplaceFile[] {
  const before = stampOf(path);
  if (!before) return [];
  let isChanged = false;
  function* batches(): Generator<Buffer> {
    for (const batch of readBatches(path)) {
      const edited = edit(batch);
      isChanged ||= edited !== batch;
      yield edited;
    }
  }
  const staged = stage.write(batches());
  return isChanged ? [{ kind: 'replace', path, staged, before, mtimeMs: before.mtimeMs, shared }] : [];
}

/** Edits a file as text, keeping its time. No change if it is missing or needs none. */
export function editText(path: string, edit: (text: string) => string, stage: Stage): Change[] {
  const before = stampOf(path);
  if (!before) return [];
  const text = readFileSync(path, 'utf8');
  const edited = edit(text);
  return edited === text
    ? []
    : [{ kind: 'replace', path, staged: stage.write(edited), before, mtimeMs: before.mtimeMs }];
}

/**
 * Edits a log where it lies, keeping its time and every other byte. No change if no record needs one.
 * A log that all sessions add to, such as a prompt history, is `shared`.
 */
export function editLog(path: string, edit: (record: Json) => void, stage: Stage, { shared = false } = {}): Change[] {
  return editFile(path, (batch) => editRecords(batch, edit), stage, { shared });
}

/** The same for all paths that reach one file or folder, by link or by mount. A missing one is known by its path. */
export function identityOf(path: string): string {
  const stats = unlessMissing(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats?.ino ? `${stats.dev}:${stats.ino}` : path;
}

/** Whether removing one of the paths could take the other's data along. Hard links in two folders each stand alone. */
function isOneFile(a: string, b: string): boolean {
  // Links that lead nowhere, or in a circle, are no file at all.
  if (!existsSync(a) || !existsSync(b) || identityOf(a) !== identityOf(b)) return false;
  const areHardLinks = [entryOf(a), entryOf(b)].every((entry) => entry?.isFile() && entry.nlink > 1);
  return !areHardLinks || identityOf(dirname(a)) === identityOf(dirname(b));
}

/** Renames a file or folder if it exists, and refuses to displace another. */
export function refile(from: string, to: string): Change[] {
  if (from === to || !entryOf(from)) return [];
  if (!isTaken(to, from)) return [{ kind: 'move', from, to }];
  if (isOneFile(from, to)) return [];
  throw conflictError([{ from, to }]);
}

/**
 * Like `refile`, but folders that exist on both sides are joined, and a file that is the same on both is kept once.
 * `settle` may give the changes that join two files that differ.
 */
export function mergeInto(
  from: string,
  to: string,
  settle?: (from: string, to: string) => Change[] | undefined,
): Change[] {
  const changes: Change[] = [];
  const conflicts: ProjectMove[] = [];
  function merge(from: string, to: string): void {
    const [ours, theirs] = [entryOf(from), entryOf(to)];
    if (!ours || from === to) return;
    if (!theirs || !isTaken(to, from)) changes.push({ kind: 'move', from, to });
    else if (isOneFile(from, to)) return;
    else if (ours.isDirectory() && theirs.isDirectory()) {
      for (const { name } of entriesOf(from)) merge(join(from, name), join(to, name));
      changes.push({ kind: 'remove-folder', path: from });
    } else if (ours.isFile() && theirs.isFile() && ours.size === theirs.size && hashOf(from) === hashOf(to)) {
      changes.push(...removeFiles([from]));
    } else {
      const joined = ours.isFile() && statSync(to, { throwIfNoEntry: false })?.isFile() && settle?.(from, to);
      if (joined) changes.push(...joined, ...removeFiles([from]));
      else conflicts.push({ from, to });
    }
  }
  merge(from, to);
  if (conflicts.length > 0) throw conflictError(conflicts);
  return changes;
}

/** Adds to one memory file what only the other has, as an import does. Returns undefined unless they are Markdown. */
export function joinMemory(from: string, to: string, stage: Stage): Change[] | undefined {
  const before = stampOf(to);
  if (!before || !to.endsWith('.md')) return undefined;
  const own = readFileSync(to);
  const added = mergeMarkdown(own.toString(), readFileSync(from, 'utf8')).slice(own.toString().length);
  return added === '' ? [] : [{ kind: 'replace', path: to, staged: stage.write([own, Buffer.from(added)]), before }];
}

function hashOf(path: string): string {
  const hash = createHash('sha256');
  withFile(path, 'r', (descriptor) => {
    for (const chunk of readChunks(descriptor)) hash.update(chunk);
  });
  return hash.digest('hex');
}

const CONFLICTS_SHOWN = 10;

function conflictError(conflicts: ProjectMove[]): BatonError {
  const more = conflicts.length - CONFLICTS_SHOWN;
  return new BatonError(
    [
      'The move conflicts with what already exists:',
      ...conflicts.slice(0, CONFLICTS_SHOWN).map(({ from, to }) => `  ${from} would replace ${to}`),
      ...(more > 0 ? [`  and ${more} more`] : []),
      'Nothing was changed. Remove or rename one of each pair first.',
    ].join('\n'),
  );
}

export function removeFiles(paths: string[]): Change[] {
  return paths.flatMap((path) => {
    const before = stampOf(path);
    return before ? [{ kind: 'remove', path, before }] : [];
  });
}

export function removeFolder(path: string): Change[] {
  return [...removeFiles(pathsBelow(path)), { kind: 'remove-folder', path }];
}

/** The paths that lie in `root`, and every folder between them and it. */
export function withParents(paths: string[], root: string): Set<string> {
  return new Set(
    paths.flatMap((path) => {
      const tail = tailOf(path, root);
      return tail ? [...tail.map((_, depth) => joinPath(root, tail.slice(0, depth))), path] : [];
    }),
  );
}
