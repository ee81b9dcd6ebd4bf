import { join } from 'node:path';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { formatBytes } from '../base/text.ts';
import { Checkout } from './checkout.ts';
import { likeliestSources } from './delta.ts';
import { isWorkPath, MAX_CHANGES, MAX_COMMITS, MAX_FILE_BYTES, MAX_WORK_BYTES } from './format.ts';
import { type Receipt, receiptFor } from './receipt.ts';
import { Repository } from './repository.ts';
import { statusOf, type Unpushed, unpushedOf } from './survey.ts';
import { type Edits, isSame, SUBMODULE, type Tree } from './tree.ts';

/** A version of a file that the remote lacks. */
export interface NewBlob {
  path: string;
  bytes: Buffer;
  /** The pushed version that it is most like. */
  source?: { id: string; bytes: Buffer };
}

/** All that a checkout has and its remote lacks, before masking. */
export interface Work {
  project: string;
  sender: string;
  branch?: string;
  head?: string;
  bases: string[];
  /** The files of the newest base. */
  pushed: Tree;
  commits: { id: string; parents: string[]; text: Buffer; edits: Edits }[];
  staged: Edits;
  unstaged: Edits;
  untracked: Set<string>;
  returns?: { receipt: Receipt; edits: Edits };
  /** By id. Any other blob that an edit names is on the remote. */
  blobs: Map<string, NewBlob>;
  /** For a new path, the removed one whose content it has. */
  renames: Map<string, string>;
}

export interface GatherOptions {
  sessions: string[];
  /** Uncommitted files that stay behind, by absolute path. */
  leaveOut: ReadonlySet<string>;
  notes: string[];
}

/** Returns undefined if the remote has everything. */
export function gatherWork(host: Host, top: string, { sessions, leaveOut, notes }: GatherOptions): Work | undefined {
  const repository = new Repository(host, top);
  const { head, branch } = repository;
  const { commits: unpushed, bases } = commitsToCarry(repository, notes);
  const status = statusOf(repository);
  for (const path of status.nested) notes.push(`Left out the work in ${path}, which is a repository of its own.`);
  for (const path of status.written) notes.push(`Left out ${path}, which baton wrote. "git add" makes it go.`);
  const goes = (path: string): boolean => !leaveOut.has(join(top, path));
  const staged = new Map([...status.staged].filter(([path]) => goes(path)));
  const checkout = new Checkout(repository);
  const changed = [...status.unstaged, ...status.untracked].filter(goes);
  const filtered = behindFilters(checkout, changed, notes);
  const paths = changed.filter((path) => !filtered.has(path));
  const unwanted = new Set<string>();
  const stagedTree = repository.tree(head).with(staged);
  const { unstaged, contents } = readWorkingFiles(repository, checkout, stagedTree, paths, unwanted);
  const commits = readCommits(repository, unpushed);
  if (commits.length + staged.size + unstaged.size === 0 && unwanted.size === 0) return undefined;

  const receipt = receiptFor(repository, sessions, bases);
  const returns = receipt && { receipt, edits: repository.tree(head).editsTo(repository.tree(receipt.tree)) };
  // The other side would take a file that stays behind for one that was removed.
  for (const path of returns?.edits.keys() ?? []) if (!goes(path) || filtered.has(path)) returns?.edits.delete(path);
  const work: Work = {
    project: top,
    sender: repository.identity(),
    branch,
    head,
    bases,
    pushed: repository.tree(bases[0]),
    commits,
    staged,
    unstaged,
    untracked: new Set(status.untracked),
    returns,
    blobs: new Map(),
    renames: new Map(),
  };
  readBlobs(repository, work, contents, unwanted);
  for (const path of unwanted) {
    const cause = isWorkPath(path)
      ? `it is over ${formatBytes(MAX_FILE_BYTES)}`
      : 'git cannot check out that name everywhere';
    notes.push(`Left out ${path}: ${cause}.`);
  }
  return work;
}

export function editListsOf({ commits, staged, unstaged, returns }: Work): Edits[] {
  return [...commits.map(({ edits }) => edits), staged, unstaged, ...(returns ? [returns.edits] : [])];
}

function commitsToCarry(repository: Repository, notes: string[]): Unpushed {
  const unpushed = unpushedOf(repository, MAX_COMMITS);
  if (unpushed.commits.length <= MAX_COMMITS) return unpushed;
  notes.push(`Left out the unpushed commits of ${repository.top}: they are over ${MAX_COMMITS}. Push them first.`);
  return { commits: [], bases: [repository.head as string] };
}

/**
 * The working files that git would pass through a filter, such as git-crypt's. baton runs none, so they would leave
 * with all that the filter hides. LFS hides nothing.
 */
function behindFilters(checkout: Checkout, paths: string[], notes: string[]): Set<string> {
  const filters = [...checkout.learnAttributes(paths.filter(isWorkPath))];
  const hidden = filters.filter(([path, filter]) => filter !== 'lfs' && checkout.stat(path)?.isFile());
  for (const [path, filter] of hidden)
    notes.push(
      `Left out your copy of ${path}: git stores it through the filter ${filter}. "git add" it to send that form.`,
    );
  return new Set(hidden.map(([path]) => path));
}

function readWorkingFiles(
  repository: Repository,
  checkout: Checkout,
  staged: Tree,
  paths: string[],
  unwanted: Set<string>,
): { unstaged: Edits; contents: Map<string, Buffer> } {
  const sizeOf = (path: string): number => checkout.stat(path)?.size ?? 0;
  for (const path of paths) if (!isWorkPath(path) || sizeOf(path) > MAX_FILE_BYTES) unwanted.add(path);
  const wanted = paths.filter((path) => !unwanted.has(path));
  requireWithinLimits(repository, wanted.length, wanted.map(sizeOf));
  const unstaged: Edits = new Map();
  const contents = new Map<string, Buffer>();
  for (const path of wanted) {
    const before = staged.get(path);
    const hadCarriageReturns = (): boolean =>
      Boolean(before && repository.read([before.id]).get(before.id)?.includes('\r'));
    const file = checkout.read(path, before?.mode, hadCarriageReturns);
    const entry = file && { mode: file.mode, id: repository.idOf('blob', file.bytes) };
    if (isSame(before, entry)) continue;
    unstaged.set(path, entry);
    if (entry) contents.set(entry.id, file.bytes);
  }
  return { unstaged, contents };
}

function readCommits(repository: Repository, commits: Unpushed['commits']): Work['commits'] {
  if (commits.length === 0) return [];
  const input = commits.map(({ id, parents }) => `${[id, ...parents.slice(0, 1)].join(' ')}\n`).join('');
  const flags = ['--stdin', '-r', '-z', '--root', '--always', '--no-renames', '--ignore-submodules=none'];
  const fields = repository.fields(['diff-tree', ...flags], { input });
  const edits: Edits[] = [];
  for (let at = 0; at < fields.length; at++) {
    const [, mode, , id, letter] = fields[at].split(' ');
    if (fields[at].startsWith(':')) edits.at(-1)?.set(fields[++at], letter === 'D' ? undefined : { mode, id });
    else edits.push(new Map());
  }
  const objects = repository.read(commits.map(({ id }) => id));
  return commits.map((commit, at) => {
    const bytes = objects.get(commit.id) as Buffer;
    return { ...commit, text: bytes.subarray(bytes.indexOf('\nauthor ') + 1), edits: edits[at] };
  });
}

/** Fills in `blobs` and `renames`, and takes the `unwanted` paths out of every edit. */
function readBlobs(repository: Repository, work: Work, contents: Map<string, Buffer>, unwanted: Set<string>): void {
  const lists = editListsOf(work);
  const edits = lists.flatMap((list) => [...list]);
  const trees = work.bases.map((id) => repository.tree(id));
  const pushedAt = (path: string): string[] =>
    trees.flatMap((tree) => tree.get(path) ?? []).flatMap(({ mode, id }) => (mode === SUBMODULE ? [] : id));
  const removed = new Map(edits.flatMap(([path, entry]) => (entry ? [] : pushedAt(path).map((id) => [id, path]))));
  const versions = edits.flatMap(([path, entry]) => (entry && entry.mode !== SUBMODULE ? { path, id: entry.id } : []));
  const fresh = versions.filter(({ path, id }) => !removed.has(id) && !pushedAt(path).includes(id));

  const stored = repository.describe(fresh.map(({ id }) => id));
  const sizeOf = (id: string): number => contents.get(id)?.length ?? stored.get(id)?.size ?? 0;
  for (const [path] of edits) if (!isWorkPath(path)) unwanted.add(path);
  for (const { path, id } of fresh) if (sizeOf(id) > MAX_FILE_BYTES) unwanted.add(path);
  for (const list of lists) for (const path of unwanted) list.delete(path);
  const paths = new Map(fresh.flatMap(({ path, id }) => (unwanted.has(path) ? [] : [[id, path]])));
  requireWithinLimits(repository, edits.length, [...paths.keys()].map(sizeOf));

  const added = [...paths].flatMap(([id, path]) => (pushedAt(path).length === 0 ? id : []));
  const candidates = added.length > 0 ? [...repository.describe(removed.keys())] : [];
  const sources = repository.read(candidates.flatMap(([id, { size }]) => (size <= MAX_FILE_BYTES ? id : [])));
  const needed = [...paths].flatMap(([id, path]) => [...(contents.has(id) ? [] : [id]), ...pushedAt(path).slice(0, 1)]);
  const all = new Map([...contents, ...sources, ...repository.read(needed)]);
  const bytesOf = (id: string): Buffer => all.get(id) as Buffer;
  const likeliest = likeliestSources(sources);
  for (const [id, path] of paths) {
    const from = pushedAt(path)[0] ?? likeliest(bytesOf(id));
    work.blobs.set(id, { path, bytes: bytesOf(id), source: from ? { id: from, bytes: bytesOf(from) } : undefined });
  }
  for (const { path, id } of versions) {
    const from = removed.get(work.blobs.get(id)?.source?.id ?? id);
    if (from && pushedAt(path).length === 0) work.renames.set(path, from);
  }
}

function requireWithinLimits({ top }: Repository, changes: number, sizes: number[]): void {
  if (changes <= MAX_CHANGES && sizes.reduce((sum, size) => sum + size, 0) <= MAX_WORK_BYTES) return;
  throw new BatonError(
    `The work in ${top} is over ${formatBytes(MAX_WORK_BYTES)} or ${MAX_CHANGES} changed files. Push some of it, or have git ignore what is generated.`,
  );
}
