import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { entriesOf, isFolder, readText } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove } from '../../session/adapter.ts';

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
    const [target, before] = [targetOf(path), stampOf(path)];
    const moved = target && movePath(target, from, to);
    if (!moved || !before) return [];
    // git writes forward slashes on Windows too.
    const text = readText(path)?.replace(target, () => (moved.startsWith('/') ? moved : moved.replaceAll('\\', '/')));
    return [{ kind: 'replace', path, staged: stage.write(text ?? ''), before, mtimeMs: before.mtimeMs }];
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
