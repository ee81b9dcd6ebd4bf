import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isFolder } from '../../base/disk.ts';
import { askGit, isSameRemote } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { movePath, osOfPath } from '../../rewrite/index.ts';
import type { ProjectMove } from '../../session/adapter.ts';
import { Scan } from '../../session/stores/scan.ts';
import { checkoutsNear, remoteUrlsIn } from '../land/checkouts.ts';
import { isInside, type StoredSession } from '../select.ts';

// Finds where a missing project went, by what its sessions recorded of its repository.

const SESSIONS_READ = 5;
const BYTES_READ = 1 << 21;
const COMMITS_A_PROJECT = 8;
const COMMITS_A_COMMAND = 500;

/** In a JSON log: a member that names the checkout's commit, the head of a status, and what `git commit` prints. */
const COMMIT =
  /(?:"(?:commit_hash|headCommit)":"|Recent commits:\\n|(?:"|\\n)\[[\w./-]+ (?:\(root-commit\) )?(?=\w+\] ))([0-9a-f]{7,64})\b/g;
const REMOTE = /"repository_url":"([^"\\]+)"/g;

interface Clues {
  commits: Set<string>;
  remoteTests: ((url: string) => boolean)[];
}

/** For each missing project, the moves that would take its history to a checkout of the same repository. */
export async function findMoves(
  host: Host,
  missing: string[],
  all: StoredSession[],
): Promise<Map<string, ProjectMove[]>> {
  const own = (project: string): StoredSession[] =>
    all.filter(({ session }) => session.project === project).sort((a, b) => b.session.updatedAt - a.session.updatedAt);
  const clues = new Map(missing.map((project) => [project, cluesTo(host, own(project))]));
  const hasClues = [...clues.values()].some(({ commits, remoteTests }) => commits.size + remoteTests.length > 0);
  const parents = missing.flatMap((project) => nearestFolder(host, project) ?? []);
  const wanted = [...new Set([...clues.values()].flatMap(({ commits }) => [...commits]))];
  const checkouts = [];
  for (const folder of hasClues ? checkoutsNear(host, parents) : [])
    checkouts.push({ folder, urls: remoteUrlsIn(folder), commits: await commitsAmong(host, folder, wanted) });

  const moves = new Map<string, ProjectMove[]>();
  for (const [project, { commits, remoteTests }] of clues) {
    const byRemote = checkouts.filter(({ urls }) => urls.some((url) => remoteTests.some((test) => test(url))));
    const byCommit = checkouts.filter((checkout) =>
      checkout.commits.some((full) => [...commits].some((commit) => full.startsWith(commit))),
    );
    const matching = (byRemote.length > 0 ? byRemote : byCommit).map(({ folder }) => folder);
    // A folder or worktree that was deleted from a checkout has gone nowhere.
    if (matching.some((folder) => isInside(project, folder, host))) continue;
    // A checkout that was in use at the same time is a second clone, and has files of its own.
    const lastUsed = own(project)[0].session.updatedAt;
    const wasInUse = (folder: string): boolean =>
      all.some(({ session }) => session.updatedAt < lastUsed && isInside(session.project, folder, host));
    const found = matching.filter((folder) => !wasInUse(folder)).map((folder) => moveOnto(project, folder));
    if (found.length > 0) moves.set(project, found);
  }
  // A subdirectory goes where its project goes, with or without clues of its own.
  for (const project of missing) {
    const above = [...moves.values()].filter((found) => found.every(({ from }) => movePath(project, from, from)));
    const [outermost] = above.sort(([a], [b]) => a.from.length - b.from.length);
    if (outermost) moves.set(project, outermost);
  }
  return moves;
}

function cluesTo(host: Host, stored: StoredSession[]): Clues {
  const [commits, remotes, scan] = [new Set<string>(), new Set<string>(), new Scan()];
  const remoteTests: Clues['remoteTests'] = [];
  for (const { adapter, session } of stored.slice(0, SESSIONS_READ)) {
    // Whatever cannot be read has been reported by the listing, and here only gives no clue.
    scan.read(session.id, () => {
      const known = adapter.upkeep?.repositoryOf?.(host, session);
      if (known?.rootCommit) commits.add(known.rootCommit);
      if (known) remoteTests.push(known.hasRemote);
      let left = BYTES_READ;
      for (const batch of adapter.store.files(host, session)[0].read()) {
        const text = batch.toString('latin1', 0, left);
        for (const [, commit] of text.matchAll(COMMIT)) if (commits.size < COMMITS_A_PROJECT) commits.add(commit);
        for (const [, remote] of text.matchAll(REMOTE)) remotes.add(remote);
        left -= batch.length;
        if (left <= 0) break;
      }
    });
  }
  for (const remote of remotes) remoteTests.push((url) => isSameRemote(url, remote));
  return { commits, remoteTests };
}

/** The full ids of those that the checkout has. A partial clone must not fetch the others. */
async function commitsAmong(host: Host, folder: string, wanted: string[]): Promise<string[]> {
  const offline = { ...host, env: { ...host.env, GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: '' } };
  const found: string[] = [];
  for (let at = 0; at < wanted.length; at += COMMITS_A_COMMAND) {
    const args = ['rev-list', '--no-walk', '--ignore-missing', ...wanted.slice(at, at + COMMITS_A_COMMAND), '--'];
    found.push(...((await askGit(offline, folder, args))?.match(/\w+/g) ?? []));
  }
  return found;
}

function nearestFolder(host: Host, project: string): string | undefined {
  if ((osOfPath(project) === 'windows') !== (host.os === 'windows')) return undefined;
  let folder = dirname(project);
  while (!isFolder(folder) && folder !== dirname(folder)) folder = dirname(folder);
  return folder === dirname(folder) || isInside(host.home, folder, host) ? undefined : folder;
}

/** A session may have started below the top of its repository, in a folder that the checkout has too. */
function moveOnto(project: string, checkout: string): ProjectMove {
  const cuts = [...project.matchAll(/[\\/]/g)].map(({ index }) => index).filter((index) => index > 0);
  const isTop = project.slice((cuts.at(-1) ?? 0) + 1) === basename(checkout);
  const cut = cuts.find(
    (at) =>
      !isTop && !existsSync(project.slice(0, at)) && isFolder(join(checkout, ...project.slice(at).split(/[\\/]/))),
  );
  return { from: project.slice(0, cut), to: checkout };
}
