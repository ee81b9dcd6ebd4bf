import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, isFolder, readText, realPath } from '../../base/disk.ts';
import { askGit, type Checkout, describeCheckout, isSameRemote, normaliseRemote } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import type { ProjectRoot } from '../../bundle/manifest.ts';

const SEARCH_DEPTH = 4;
const SEARCH_FOLDERS = 5000;
const NEVER_CODE = /^(\..*|node_modules|Library|AppData|Applications|Pictures|Music|Movies|Videos|snap)$/;

/** The checkouts in and near the home, by normalised remote. The shallowest comes first. */
export function findCheckouts(host: Host): Map<string, string[]> {
  const checkouts = new Map<string, string[]>();
  for (const folder of checkoutsNear(host))
    for (const remote of new Set(remotesIn(folder))) checkouts.set(remote, [...(checkouts.get(remote) ?? []), folder]);
  return checkouts;
}

/** The real paths of the checkouts in the home, and just below the `others`. The shallowest comes first. */
export function checkoutsNear(host: Host, others: string[] = []): Set<string> {
  const checkouts = new Set<string>();
  const queue = [
    { folder: host.cwd, depth: SEARCH_DEPTH },
    { folder: host.home, depth: 0 },
    ...[...new Set(others)].map((folder) => ({ folder, depth: SEARCH_DEPTH - 2 })),
  ];
  for (const { folder, depth } of queue) {
    try {
      const remotes = remoteUrlsIn(folder);
      if (isFolder(join(folder, '.git'))) checkouts.add(realPath(folder));
      if (depth === SEARCH_DEPTH || (depth > 0 && remotes.length > 0)) continue;
      for (const entry of entriesOf(folder)) {
        if (entry.isFile() || NEVER_CODE.test(entry.name) || queue.length > SEARCH_FOLDERS) continue;
        queue.push({ folder: join(folder, entry.name), depth: depth + 1 });
      }
    } catch {
      // A folder that the user may not read holds no checkout of theirs.
    }
  }
  return checkouts;
}

/** A linked worktree keeps its configuration in the main checkout. So does a submodule, which is no second one. */
function isLinkedWorktree(folder: string): boolean {
  const path = join(folder, '.git');
  return !isFolder(path) && /^gitdir:.*[\\/]worktrees[\\/][^\\/]+$/.test(readText(path)?.trim() ?? '');
}

/** Of several clones, the one that is named as its repository is, or else the one with the shortest path. */
export function mainClone(paths: string[], remote: string): string {
  const nameOf = (path: string): string | undefined => path.toLowerCase().split(/[\\/]/).at(-1);
  const named = paths.filter((path) => nameOf(path) === nameOf(remote));
  return (named.length > 0 ? named : paths).toSorted((a, b) => a.length - b.length)[0];
}

/** Marks the linked worktrees among these checkouts, and the clones of a repository whose main one is elsewhere. */
export function markSeconds(host: Host, roots: ProjectRoot[]): void {
  let clones: Map<string, string[]> | undefined;
  for (const root of roots) {
    if (!root.git?.remote) continue;
    clones ??= findCheckouts(host);
    const [remote, path] = [normaliseRemote(root.git.remote), realPath(root.path)];
    if (isLinkedWorktree(root.path) || mainClone([path, ...(clones.get(remote) ?? [])], remote) !== path)
      root.isSecond = true;
  }
}

export const remotesIn = (folder: string): string[] => remoteUrlsIn(folder).map(normaliseRemote);

/** Read from the file, because starting git in every folder would take seconds. */
export function remoteUrlsIn(folder: string): string[] {
  const path = join(folder, '.git', 'config');
  const config = existsSync(path) ? (readText(path) ?? '') : '';
  const sections = config.split(/^\s*\[/m).filter((section) => /^remote\s/i.test(section));
  return sections.flatMap((section) => /^\s*url\s*=\s*"?(.+?)"?\s*$/im.exec(section)?.[1] ?? []);
}

/** How the receiver's code differs from what the conversation was about. */
export async function compareCheckout(host: Host, folder: string, theirs: Checkout): Promise<string[]> {
  const ours = await describeCheckout(host, folder);
  const where = (checkout: Checkout): string =>
    `${checkout.branch ?? 'no branch'} at ${checkout.commit?.slice(0, 10) ?? 'no commit'}`;
  if (!ours)
    return [`${folder} is not a git checkout. The sender was in ${theirs.remote ?? 'one'}, on ${where(theirs)}.`];
  const hasCommit = theirs.commit && (await askGit(host, folder, ['cat-file', '-t', theirs.commit])) === 'commit';
  if (theirs.remote && ours.remote && !isSameRemote(ours.remote, theirs.remote) && !hasCommit) {
    return [
      `${folder} is another project: it is a checkout of ${ours.remote}, and the session is from ${theirs.remote}.`,
    ];
  }
  const notes = theirs.dirty ? ['The sender had uncommitted changes.'] : [];
  if (ours.commit === theirs.commit && ours.branch === theirs.branch) return notes;
  const advice = hasCommit ? '' : ' You do not have that commit; try "git fetch".';
  return [`Your checkout differs: it is on ${where(ours)}, and the sender was on ${where(theirs)}.${advice}`, ...notes];
}
