import { createHash } from 'node:crypto';
import { lchownSync, lstatSync, mkdirSync, readdirSync, readlinkSync, type Stats, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { readText } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import { type Host, stateDir } from '../base/host.ts';
import type { MovePath } from './changes.ts';
import { StalePlanError } from './errors.ts';
import {
  copy,
  entryOf,
  matches,
  PRIVATE_FILE,
  PRIVATE_FOLDER,
  permissions,
  removeFile,
  removeIfEmpty,
  removeTree,
  rename,
  setMode,
  setMtime,
  syncFiles,
  syncFolder,
  syncFolders,
  tryLink,
  unless,
  writeDurably,
} from './files.ts';
import type { Step, Workplace } from './steps.ts';

// A move to another filesystem. The copy is made under a hidden name and renamed once it is whole. The original is
// then set aside under a hidden name, and deleted only after the commit. So one of the two paths is always whole.

/** What to delete once an operation is committed. Without a pending operation, this file means that it was. */
export const leftoversFile = (host: Host): string => join(stateDir(host), 'leftovers.json');

interface Leftovers {
  trees: string[];
  /** Those that the operation would have removed, had they not held a tree. */
  folders: string[];
}

function hiddenBeside(path: string, { tempName }: Pick<Workplace, 'tempName'>): string {
  const tag = createHash('sha256').update(basename(path)).digest('hex').slice(0, 12);
  return join(dirname(path), `${tempName}-${tag}`);
}

/** `pause` lets signals through, and throws to stop. */
export async function moveAcross({ from, to }: MovePath, place: Workplace, pause: () => Promise<void>): Promise<void> {
  const arriving = hiddenBeside(to, place);
  try {
    await copyTree(from, arriving, pause);
    if (!isSameTree(from, arriving)) throw new StalePlanError(`${from} changed`);
    if (entryOf(to)) throw new StalePlanError(`${to} appeared`);
    rename(arriving, to);
  } finally {
    deleteTree(arriving);
  }
  syncFolder(dirname(to));
  rename(from, hiddenBeside(from, place));
}

/** Puts the original back, and deletes the copy unless it has been used since. Does nothing after a plain rename. */
export function takeBackCrossing({ from, to }: MovePath, place: Workplace): void {
  const [aside, arriving] = [hiddenBeside(from, place), hiddenBeside(to, place)];
  deleteTree(arriving);
  if (entryOf(aside) && !entryOf(from)) {
    rename(aside, from);
    syncFolder(dirname(from));
  }
  const [original, copied] = [entryOf(from), entryOf(to)];
  const areTwo = original && copied && (original.dev !== copied.dev || original.ino !== copied.ino);
  if (!areTwo || !isSameTree(from, to)) return;
  rename(to, arriving);
  deleteTree(arriving);
}

export function noteLeftovers(host: Host, steps: Step[], place: Workplace): void {
  const trees = steps.flatMap((step) => (step.kind === 'move' ? hiddenBeside(step.from, place) : [])).filter(entryOf);
  if (trees.length === 0) return;
  const folders = steps.flatMap((step) => (step.kind === 'remove-folder' ? step.path : []));
  writeDurably(leftoversFile(host), JSON.stringify({ trees, folders } satisfies Leftovers));
}

export function deleteLeftovers(host: Host): void {
  const text = readText(leftoversFile(host));
  if (text === undefined) return;
  const { trees, folders }: Leftovers = JSON.parse(text);
  try {
    for (const tree of trees) deleteTree(tree);
    for (const folder of folders) removeIfEmpty(folder);
  } finally {
    // What cannot be deleted, such as another user's files, must not hold up later operations.
    removeFile(leftoversFile(host));
  }
}

/** The originals that a committed operation could not delete. */
export function undeleted(from: string): string[] {
  const names = unless(['ENOENT'], () => readdirSync(dirname(from))) ?? [];
  const ending = basename(hiddenBeside(from, { tempName: '.tmp' }));
  return names
    .filter((name) => name.startsWith('.baton-') && name.endsWith(ending))
    .map((name) => join(dirname(from), name));
}

/** Parents come first. A socket is left out: it means nothing without the program that listens on it. */
function* entriesIn(root: string, name = ''): Generator<[string, Stats]> {
  const stats = lstatSync(join(root, name));
  if (name !== '' && stats.isSocket()) return;
  yield [name, stats];
  if (stats.isDirectory()) for (const child of readdirSync(join(root, name))) yield* entriesIn(root, join(name, child));
}

async function copyTree(from: string, to: string, pause: () => Promise<void>): Promise<void> {
  const { dev } = lstatSync(from);
  const folders: [string, Stats][] = [];
  const unflushed: string[] = [];
  const firstNames = new Map<bigint, string>();
  for (const [name, stats] of entriesIn(from)) {
    await pause();
    const [source, target] = [join(from, name), join(to, name)];
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(source), target);
    else if (stats.isDirectory() && stats.dev === dev) {
      mkdirSync(target, PRIVATE_FOLDER);
      folders.push([target, stats]);
    } else if (stats.isFile()) {
      const inode = stats.nlink > 1 ? lstatSync(source, { bigint: true }).ino : undefined;
      const first = inode && firstNames.get(inode);
      if (first && tryLink(first, target)) continue;
      if (inode) firstNames.set(inode, target);
      // Flushing many files together is quicker, but has to open each one again.
      const canReopen = (stats.mode & PRIVATE_FILE) === PRIVATE_FILE;
      copy(source, target, { durable: !canReopen });
      if (canReopen) unflushed.push(target);
    } else {
      const what = stats.isDirectory() ? 'a mount point' : 'a pipe or a device';
      throw new BatonError(
        `${source} is ${what}, which baton does not take to another filesystem. Nothing was changed. Remove it and try again.`,
      );
    }
    if (process.getuid?.() === 0) unless(['EPERM', 'EINVAL'], () => lchownSync(target, stats.uid, stats.gid));
  }
  await syncFiles(unflushed);
  for (const [folder, stats] of folders.toReversed()) {
    setMtime(folder, stats.mtimeMs);
    setMode(folder, permissions(stats));
  }
  await syncFolders(folders.map(([folder]) => folder));
}

/** By names, sizes, times and the targets of links. */
function isSameTree(original: string, copied: string): boolean {
  const copies = new Map(entriesIn(copied));
  for (const [name, stats] of entriesIn(original)) {
    const twin = copies.get(name);
    if (!twin || twin.isDirectory() !== stats.isDirectory() || twin.isFile() !== stats.isFile()) return false;
    if (stats.isFile() && !matches(twin, stats)) return false;
    if (stats.isSymbolicLink() && readlinkSync(join(original, name)) !== readlinkSync(join(copied, name))) return false;
    copies.delete(name);
  }
  return copies.size === 0;
}

/** Also where folders are read-only, as in Go's module cache. */
function deleteTree(root: string): void {
  if (!entryOf(root)) return;
  for (const [name, stats] of entriesIn(root))
    if (stats.isDirectory() && (stats.mode & PRIVATE_FOLDER) !== PRIVATE_FOLDER)
      setMode(join(root, name), PRIVATE_FOLDER);
  removeTree(root);
}
