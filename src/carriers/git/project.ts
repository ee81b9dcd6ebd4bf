import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isFolder, realPath } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { askGit, normaliseRemote, remoteOf, runGit, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { samePath, tailOf } from '../../rewrite/index.ts';
import { MACHINE } from './format.ts';
import { gitWords } from './repository.ts';

/** A checkout whose sessions are synced. Its repository is only ever read. */
export interface Project {
  root: string;
  /** The same in every clone: the normalised remote, or else the root commit. */
  identity: string;
  /** A hash of the identity, which names the store and its branch. */
  key: string;
}

/** Stands in for a project in the sync store that serves them all. */
export const wholeMachine = ({ home }: Host): Project => ({ root: home, identity: 'this machine', key: MACHINE });
export const isMachine = ({ project }: { project: Project }): boolean => project.key === MACHINE;

export async function findProject(host: Host, folder: string): Promise<Project> {
  const root = workTreeOf(folder);
  if (!root)
    throw new BatonError(`${folder} is not in a git repository. Run this in a checkout, or name one with --project.`);
  const remote = await remoteOf(host, root);
  const identity = remote ? normaliseRemote(absoluteRemote(remote, root)) : await rootCommitOf(host, root);
  if (!identity) {
    const { status, stderr } = await runGit(host, root, ['rev-parse', '--git-dir']);
    if (status !== 0) throw new BatonError(`git cannot read ${root}: ${gitWords(stderr)}.`);
    throw new BatonError(`${root} has neither a remote nor a commit to know it by. Add one, and try again.`);
  }
  return { root, identity, key: createHash('sha256').update(identity).digest('hex').slice(0, 24) };
}

export function rootCommitOf(host: Host, root: string): Promise<string | undefined> {
  return askGit(host, root, ['rev-list', '--max-parents=0', '--first-parent', 'HEAD', '--']);
}

/** A remote that is a folder, as a path that means the same from anywhere. */
export function absoluteRemote(remote: string, base: string): string {
  const isUrl = /^[^/\\]{2,}:/.test(remote);
  return isUrl ? remote : realPath(resolve(base, remote));
}

/** The checkout to which a working tree is linked, or else itself. */
export async function mainCheckoutOf(host: Host, { root }: Project): Promise<string> {
  if (isFolder(join(root, '.git'))) return root;
  const common = resolve(root, (await askGit(host, root, ['rev-parse', '--git-common-dir'])) ?? '.git');
  return basename(common) === '.git' ? realPath(dirname(common)) : root;
}

/** The checkout and the working trees linked to it. */
export async function workTreesOf(host: Host, { root }: Project): Promise<string[]> {
  const listing = (await askGit(host, root, ['worktree', 'list', '--porcelain'])) ?? '';
  return [...new Set([root, ...[...listing.matchAll(/^worktree (.+)$/gm)].map(([, path]) => resolve(path))])];
}

/** Whether a session's directory is the project's: inside one of its working trees, and in no nested repository. */
export function belongsTo(host: Host, workTrees: string[]): (folder: string) => boolean {
  const answers = new Map<string, boolean>();
  function decide(folder: string): boolean {
    if (!workTrees.some((tree) => tailOf(folder, tree, host.os))) return false;
    let existing = folder;
    while (!existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
    const own = workTreeOf(existing);
    return own !== undefined && workTrees.some((tree) => samePath(tree, own, host.os));
  }
  return (folder) => {
    if (!answers.has(folder)) answers.set(folder, decide(folder));
    return answers.get(folder) === true;
  };
}
