import { join } from 'node:path';
import type { Host } from '../base/host.ts';
import { isBundleFile } from '../bundle/frames.ts';
import { MAX_COMMITS } from './format.ts';
import { receiptFor } from './receipt.ts';
import { Repository } from './repository.ts';
import { type Edits, SUBMODULE } from './tree.ts';
import type { FileState } from './types.ts';

/** The work of one checkout that its remote lacks. */
export interface Survey {
  project: string;
  commits: number;
  /** The uncommitted files. `location` is absolute. `wasReceived` says that a hand-off brought the file. */
  files: { path: string; location: string; state: FileState; wasReceived: boolean }[];
}

/** Reads no file's content. */
export function surveyWork(host: Host, top: string, sessions: string[]): Survey {
  const repository = new Repository(host, top);
  const { staged, unstaged, untracked } = statusOf(repository);
  const { commits, bases } = unpushedOf(repository, MAX_COMMITS);
  const received = repository.tree(receiptFor(repository, sessions, bases)?.tree);
  const states = new Map<string, FileState>();
  for (const path of untracked) states.set(path, 'untracked');
  for (const path of unstaged) states.set(path, 'unstaged');
  for (const path of staged.keys()) states.set(path, 'staged');
  const files = [...states].map(([path, state]) => {
    return { path, location: join(top, path), state, wasReceived: received.get(path) !== undefined };
  });
  return { project: top, commits: commits.length, files: files.sort((a, b) => (a.path < b.path ? -1 : 1)) };
}

/** What is not committed in a checkout. */
export interface Status {
  staged: Edits;
  /** Tracked files that may differ from their staged state. */
  unstaged: string[];
  untracked: string[];
  /** Submodules and other repositories inside it that have work of their own. */
  nested: string[];
  /** Untracked bundles and pages that baton wrote. They hold other sessions, and are no work. */
  written: string[];
}

const ABSENT = '000000';
const DEFAULT_NAME = /(^|\/)baton(-[\w-]+)?\.(tar\.zst(\.age)?|html)$/;

const isWrittenByBaton = ({ top }: Repository, path: string): boolean =>
  DEFAULT_NAME.test(path) || (path.endsWith('.zst') && isBundleFile(join(top, path)));

/** The fields are described in git-status(1), under "Porcelain Format Version 2". */
export function statusOf(repository: Repository): Status {
  const status: Status = { staged: new Map(), unstaged: [], untracked: [], nested: [], written: [] };
  for (const row of repository.fields(['status', '--porcelain=v2', '-z', '--untracked-files=all', '--no-renames'])) {
    const fields = row.split(' ');
    const [kind, letters, , , mode, modeOnDisk, , id] = fields;
    if (kind === '?' && isWrittenByBaton(repository, row.slice(2))) status.written.push(row.slice(2));
    else if (kind === '?') (row.endsWith('/') ? status.nested : status.untracked).push(row.slice(2));
    if (kind === 'u') status.unstaged.push(fields.slice(10).join(' '));
    if (kind !== '1') continue;
    const path = fields.slice(8).join(' ');
    if (letters[0] !== '.') status.staged.set(path, mode === ABSENT ? undefined : { mode, id });
    if (letters[1] !== '.') (modeOnDisk === SUBMODULE ? status.nested : status.unstaged).push(path);
  }
  return status;
}

export interface Unpushed {
  /** Parents first. */
  commits: { id: string; parents: string[] }[];
  /** The pushed commits on which the work rests, newest first. */
  bases: string[];
}

/** The commits of HEAD that no remote is known to have. Past `most` of them it lists only one more. */
export function unpushedOf(repository: Repository, most: number): Unpushed {
  const { head } = repository;
  if (!head) return { commits: [], bases: [] };
  const rows = repository.lines(['rev-list', '--parents', '--topo-order', `-${most + 1}`, head, '--not', '--remotes']);
  const commits = rows.reverse().map((row) => {
    const [id, ...parents] = row.split(' ');
    return { id, parents };
  });
  const own = new Set(commits.map(({ id }) => id));
  const bases = [...commits.flatMap(({ parents }) => parents), head].filter((id) => !own.has(id));
  return { commits, bases: [...new Set(bases.reverse())] };
}
