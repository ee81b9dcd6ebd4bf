import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { Checkout } from './checkout.ts';
import type { WorkIndex } from './format.ts';
import { entryOnDisk, firstFree, type Merged, type Merging, mergeFiles, removedBy } from './merge.ts';
import { type Rebuilt, rebuild } from './rebuild.ts';
import type { Receipt } from './receipt.ts';
import type { Repository } from './repository.ts';
import { statusOf } from './survey.ts';
import { type Edits, isSame, SUBMODULE, Tree } from './tree.ts';
import type { LandedWork } from './types.ts';
import { unmasked } from './unmask.ts';

/** Where arriving work goes, and what has to change there. */
export interface Route extends Merged {
  how: NonNullable<LandedWork['how']>;
  checkout: Checkout;
  rebuilt: Rebuilt;
  /** The branch that is checked out afterwards. */
  branch?: string;
  /** The branch that moves to the sender's head, or `HEAD` itself. */
  moves?: string;
  indexEdits: Edits;
  /** What counts as received at a path whose file stays out. */
  before: Tree;
}

export interface Arriving extends Pick<Merging, 'repository' | 'stage'> {
  index: WorkIndex;
  blobs: Buffer[];
  receipt?: Receipt;
}

const UNDER_WAY = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'BISECT_LOG', 'rebase-merge', 'rebase-apply'];

export function chooseRoute(arriving: Arriving): Route {
  const { repository, index, blobs, receipt } = arriving;
  const { returns } = index;
  const isIdle = !UNDER_WAY.some((name) => existsSync(join(repository.gitDir, name)));
  const isReturn = isIdle && returns?.to === repository.identity() && returns.branch === repository.branch;
  const isSequel =
    isIdle &&
    receipt?.sender === index.sender &&
    receipt.senderBranch === index.branch &&
    receipt.branch === repository.branch;
  // If they have had nothing from us since their last hand-off, that one is the newest state that both sides know.
  const last = isSequel && (!isReturn || receipt.answers === returns.id) ? repository.tree(receipt.tree) : undefined;
  if (isReturn) return merge(arriving, last);

  const rebuilt = rebuild(repository, index, blobs, false);
  const { staged, unstaged } = statusOf(repository);
  const isClean = isIdle && staged.size + unstaged.length === 0;
  const route = isClean ? inPlace(arriving, rebuilt) : undefined;
  if (last && route?.branch !== repository.branch) return merge(arriving, last);
  return route ?? inWorktree(arriving, rebuilt);
}

/** Returns undefined if work of the receiver's own is in the way. */
function inPlace(arriving: Arriving, rebuilt: Rebuilt): Route | undefined {
  const { repository, index } = arriving;
  const { head } = repository;
  const isSafe = (commit?: string): boolean =>
    !commit || leadsTo(arriving, rebuilt, commit) || repository.isPushed(commit);
  const isUnrelated =
    head && index.bases.length === 0 && !rebuilt.commits.some((id) => repository.isAncestor(id, head));
  const branches = branchesOf(repository);
  if (isUnrelated || !isSafe(repository.branch ? branches.get(index.branch ?? '')?.id : head)) return undefined;

  const checkout = new Checkout(repository);
  const merging = { ...arriving, checkout, objects: rebuilt.objects };
  const before = repository.tree(head);
  const writes = before.editsTo(rebuilt.working);
  const removed = removedBy(writes);
  checkout.learnAttributes(writes.keys());
  for (const [path, entry] of writes) {
    if ((entry ?? before.get(path))?.mode === SUBMODULE) continue;
    // git's status says nothing of an ignored file, or of one that it was told to assume unchanged.
    const ours = entryOnDisk(merging, path, before.get(path) ?? entry);
    if (isSame(ours, entry)) writes.delete(path);
    else if ((ours && !isSame(ours, before.get(path))) || (entry && !checkout.hasRoomFor(path, removed)))
      return undefined;
  }
  const branch = freeBranch(arriving, rebuilt, repository.branch);
  const indexEdits = before.editsTo(rebuilt.staged);
  return {
    how: 'checkout',
    checkout,
    rebuilt,
    branch,
    moves: branch,
    indexEdits,
    before,
    writes,
    conflicts: [],
    notes: [],
  };
}

function inWorktree(arriving: Arriving, rebuilt: Rebuilt): Route {
  const { repository, index } = arriving;
  const branch = freeBranch(arriving, rebuilt);
  const stem = `${repository.top}-${branch.replace(/[^\w.-]+/g, '-').slice(0, 60)}`;
  const top = firstFree(stem, (path) => !existsSync(path));
  return {
    how: 'worktree',
    checkout: new Checkout(repository, top),
    rebuilt,
    branch,
    moves: branch,
    indexEdits: new Tree().editsTo(rebuilt.staged),
    before: repository.tree(index.bases.find((id) => repository.isPushed(id)) ?? repository.head),
    writes: rebuilt.working.entries(),
    conflicts: [],
    notes: [],
  };
}

/** Merges against `last`, or else against what the bundle says that the other side had received. */
function merge(arriving: Arriving, last: Tree | undefined): Route {
  const { repository, index, blobs } = arriving;
  const { head, branch } = repository;
  const checkout = new Checkout(repository);
  const rebuilt = rebuild(repository, index, unmasked(index, blobs, checkout), true);
  const before = last ?? rebuilt.received;
  const merged = mergeFiles({ ...arriving, checkout, objects: rebuilt.objects }, before, rebuilt.sent);
  const committed = repository.tree(head);
  // They may only have left an untracked file unticked this time.
  for (const path of last ? removedBy(merged.writes) : []) {
    if (!committed.get(path)) merged.writes.delete(path);
    if (!committed.get(path)) merged.notes.push(`${path} did not come again. It stays.`);
  }
  const route: Route = { how: 'merge', checkout, rebuilt, branch, indexEdits: new Map(), before, ...merged };
  if (!rebuilt.head || (head && repository.isAncestor(rebuilt.head, head))) return route;
  if (!head || leadsTo(arriving, rebuilt, head))
    return { ...route, moves: branch ?? 'HEAD', indexEdits: committed.editsTo(rebuilt.committed) };
  const moves = freeBranch(arriving, rebuilt);
  route.notes.push(`You both made commits. Their changes are in your files, and their commits on the branch ${moves}.`);
  return { ...route, moves };
}

/** Whether the sender's head has this commit in its history. */
function leadsTo({ repository, index }: Arriving, { commits }: Rebuilt, commit: string): boolean {
  return commits.includes(commit) || index.bases.some((base) => repository.isAncestor(commit, base));
}

function branchesOf(repository: Repository): Map<string, { id: string; isCheckedOut: boolean }> {
  const rows = repository.lines([
    'for-each-ref',
    '--format=%(refname:lstrip=2) %(objectname) %(worktreepath)',
    'refs/heads',
  ]);
  return new Map(rows.map((row) => row.split(' ')).map(([name, id, top]) => [name, { id, isCheckedOut: top !== '' }]));
}

/** The sender's branch, or one named after it if that would lose commits or is in use. `current` may be used. */
function freeBranch(arriving: Arriving, rebuilt: Rebuilt, current?: string): string {
  const { repository, index } = arriving;
  const branches = branchesOf(repository);
  const { branch: wanted = 'baton' } = index;
  const isName =
    !/^(-|HEAD$|@$)|\\/.test(wanted) && repository.ask(['check-ref-format', `refs/heads/${wanted}`]) === '';
  if (!isName)
    throw new BatonError(`${JSON.stringify(wanted.slice(0, 80))} is not a name that git takes for a branch.`);
  function isFree(name: string): boolean {
    const own = branches.get(name);
    if (own) return (name === current || !own.isCheckedOut) && leadsTo(arriving, rebuilt, own.id);
    // A ref is a file, on a disk that may ignore letter case.
    const folded = `${name.toLowerCase()}/`;
    const others = [...branches.keys()].map((other) => `${other.toLowerCase()}/`);
    return !others.some((other) => other.startsWith(folded) || folded.startsWith(other));
  }
  return isFree(wanted) ? wanted : firstFree(`${wanted.replaceAll('/', '-')}-baton`, isFree);
}
