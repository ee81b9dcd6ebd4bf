import type { Grant } from '../session/extras/grants.ts';

export type FileState = 'committed' | 'staged' | 'unstaged' | 'untracked';

export interface WorkFile {
  /** Below the top of the checkout, with `/`. */
  path: string;
  change: 'added' | 'modified' | 'deleted' | 'renamed';
  /** The path that a renamed file had. */
  from?: string;
  /** Where the sender has a change to it. */
  states: FileState[];
  binary: boolean;
}

/** Where a mask stands in for a secret. */
export interface WorkMask {
  path: string;
  line: number;
  mask: string;
}

/** The code that a bundle carries for one checkout. It holds no part of any secret. */
export interface WorkSummary {
  /** The top of the sender's checkout. */
  project: string;
  branch?: string;
  /** The commits that the receiver must have already. */
  bases: string[];
  /** Oldest first. */
  commits: { subject: string }[];
  files: WorkFile[];
  masks: WorkMask[];
}

/** What a landing does with the code. With `withheld` it describes what `apply` would do. */
export interface LandedWork extends WorkSummary {
  /** `unchanged`: it is all here already. `withheld`: `apply` was not given. `blocked`: `reason` says why. */
  status: 'applied' | 'unchanged' | 'withheld' | 'blocked';
  reason?: string;
  /** `checkout`: a clean one goes to the sender's branch. `worktree`: a new one. `merge`: three-way, in place. */
  how?: 'checkout' | 'worktree' | 'merge';
  /** The receiver's folder and branch. */
  to?: string;
  toBranch?: string;
  /** The files that are written or removed there. */
  written: string[];
  /** In a merge, the places in `commits` of those that the receiver's branch has already. */
  ownCommits?: number[];
  /** Files that both sides changed. Each keeps both versions. */
  conflicts: string[];
  /** Files that an agent, a shell or an editor acts on. `setting` is the path. */
  grants: Grant[];
  /** The paths of the grants that stay out. */
  withheld: string[];
  notes: string[];
}
