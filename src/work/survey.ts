import { join } from 'node:path';
import type { Host } from '../base/host.ts';
import { MAX_COMMITS } from './format.ts';
import { receiptFor } from './receipt.ts';
import { Repository } from './repository.ts';
import { statusOf, unpushedOf } from './status.ts';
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
