import { existsSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { entriesOf, isFolder, readText, realPath } from '../../base/disk.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { type Host, stateDir, typedPath } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import { entryOf } from '../../journal/files.ts';
import type { Stage } from '../../journal/stage.ts';
import { isTaken } from '../../journal/steps.ts';
import { cleanPath, isAbsolutePath, movePath, osOfPath } from '../../rewrite/index.ts';
import type { Adapter, ProjectMove } from '../../session/adapter.ts';
import { editText, identityOf, mergeInto } from '../../session/stores/moving.ts';
import { typedFolder } from '../options.ts';
import { isInside } from '../select.ts';

export interface PlaceOptions {
  source: string;
  destination: string;
  /** Leaves the directory alone: it has been moved already, or the history comes from another machine. */
  stateOnly?: boolean;
  /** Joins the directory with one that is already at the destination. */
  merge?: boolean;
}

/** The two paths as agents record them. */
export function placesOf(host: Host, { source, destination, stateOnly }: PlaceOptions): ProjectMove {
  if (source.trim() === '' || destination.trim() === '')
    throw new UsageError('The source or the destination is empty.');
  const [from, to] = [source, destination].map((typed) => withRealParent(typedPath(host, typed)));
  if (!stateOnly) return { from, to };
  // The old path may be another system's, or by now a link to the new one.
  const isForeign = isAbsolutePath(source) && (osOfPath(source) === 'windows') !== (host.os === 'windows');
  return { from: isForeign ? cleanPath(source) : from, to: typedFolder(host, destination) };
}

function withRealParent(path: string): string {
  return join(realPath(dirname(path)), basename(path));
}

/** Refuses what no move may do, whether or not the directory goes along. */
export function requireSeparate(host: Host, adapters: Adapter[], { from, to }: ProjectMove): void {
  if (from === to) throw new BatonError(`${from} is both the source and the destination. Name two different paths.`);
  const [isInward, isOutward] = [isInside(to, from, host), isInside(from, to, host)];
  // Both hold for two spellings of one name, and a project may be renamed so.
  if (isInward !== isOutward) {
    const [inner, outer] = isInward ? [to, from] : [from, to];
    throw new BatonError(`${inner} is inside ${outer}. Move the project in two steps, by way of a path outside both.`);
  }
  const stores = [
    ...adapters.map((adapter) => ({ owner: adapter.label, folder: adapter.store.dataDir(host) })),
    { owner: 'baton', folder: stateDir(host) },
  ];
  for (const path of [from, to]) {
    if (isInside(realPath(host.home), path, host)) {
      throw new BatonError(`${path} is or holds your home directory, which baton does not move. Name one project.`);
    }
    for (const { owner, folder } of stores) {
      if ([folder, realPath(folder)].some((each) => isInside(each, path, host) || isInside(path, each, host))) {
        throw new BatonError(
          `${path} overlaps the data of ${owner} in ${folder}. Name a project directory outside it.`,
        );
      }
    }
  }
}

/** The changes that move the directory itself. */
export function moveDirectory({ from, to }: ProjectMove, merge: boolean): Change[] {
  const [source, destination] = [entryOf(from), entryOf(to)];
  if (!source) throw new BatonError(`${from} does not exist. If it has been moved already, add --state-only.`);
  for (const path of [from, to]) {
    const entry = entryOf(path);
    if (entry?.isSymbolicLink()) throw new BatonError(`${path} is a link. Name the directory that it points to.`);
    if (entry && !entry.isDirectory()) throw new BatonError(`${path} is not a directory. Name one that is.`);
  }
  if (isTaken(to, from) && identityOf(from) === identityOf(to)) {
    throw new BatonError(`${from} and ${to} are one directory. To move only the history, add --state-only.`);
  }
  if (destination && isTaken(to, from) && !merge) {
    // The shell's `mv` would put the project inside the folder, so that is the likely wish.
    const inside = join(to, basename(from));
    if (basename(from) !== basename(to) && !entryOf(inside) && !entryOf(join(to, '.git'))) {
      throw new BatonError(
        `${to} already exists. To move the project into it, name its new path in full: ${inside}. If it has been moved there already, add --state-only.`,
      );
    }
    throw new BatonError(
      `${to} already exists. Name the project's new path in full, or add --merge to join the two, or --state-only to move only the history.`,
    );
  }
  const missing: string[] = [];
  let nearest = destination ? to : dirname(to);
  for (; !existsSync(nearest) && nearest !== dirname(nearest); nearest = dirname(nearest)) missing.unshift(nearest);
  if (!isFolder(nearest)) throw new BatonError(`${nearest} is not a directory, so nothing can be moved into it.`);
  if (statSync(dirname(from)).dev !== source.dev) {
    throw new BatonError(`${from} is a mount point. Mount it at the new path, then run this again with --state-only.`);
  }
  return [...missing.map((path): Change => ({ kind: 'create-folder', path, mode: 0o755 })), ...mergeInto(from, to)];
}

/**
 * A linked git worktree and its repository name each other by absolute path, so moving either breaks the worktree.
 * `checkouts` are the folders to look at, by their old paths.
 */
export function relinkWorktrees(
  checkouts: Iterable<string>,
  { from, to }: ProjectMove,
  hasMoved: boolean,
  stage: Stage,
): Change[] {
  // Beside a copy, worktrees elsewhere still belong to the original.
  const isCopy = hasMoved && existsSync(from);
  const present = (path: string): string => (hasMoved && movePath(path, from, to)) || path;
  const links = new Set<string>();
  for (const checkout of checkouts) {
    const git = join(present(checkout), '.git');
    const own = isFolder(git)
      ? entriesOf(join(git, 'worktrees')).map(({ name }) => join(git, 'worktrees', name, 'gitdir'))
      : [git];
    for (const link of own) {
      const target = targetOf(link);
      if (!target) continue;
      links.add(link);
      if (!isCopy || present(target) !== target) links.add(present(link === git ? join(target, 'gitdir') : target));
    }
  }
  return [...links].flatMap((path): Change[] => {
    const target = targetOf(path);
    const moved = target && movePath(target, from, to);
    if (!moved) return [];
    // git writes forward slashes on Windows too.
    const spelled = moved.startsWith('/') ? moved : moved.replaceAll('\\', '/');
    return editText(path, (text) => text.replace(target, () => spelled), stage);
  });
}

function targetOf(link: string): string | undefined {
  const target = isFolder(link)
    ? undefined
    : readText(link)
        ?.replace(/^gitdir: /, '')
        .trimEnd();
  return target && isAbsolute(target) ? target : undefined;
}
