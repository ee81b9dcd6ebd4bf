import { hash } from 'node:crypto';
import { join, resolve } from 'node:path';
import { isFolder, readText, realPath } from '../../base/disk.ts';
import { askGitSync, workTreeOf } from '../../base/git.ts';
import type { InsertRow } from '../../journal/changes.ts';
import { parsePath, tailOf } from '../../rewrite/paths.ts';
import type { Repository } from '../../session/adapter.ts';
import { storedPath } from './layout.ts';
import type { ProductHost } from './product.ts';

/** The project of every directory that has no other. */
export const GLOBAL = 'global';

/** Where opencode files the sessions of a directory. */
export interface Place {
  projectId: string;
  /** Absent outside a repository. */
  worktree?: string;
  /** The directory below the worktree, or below the root. The terminal accepts null wherever it runs. */
  path: string | null;
}

/** Places directories as opencode would, asking git once for each repository. */
export class Places {
  readonly #host: ProductHost;
  readonly #ids = new Map<string, string>();

  constructor(host: ProductHost) {
    this.#host = host;
  }

  /** One that is not cloned yet is `global`, and opencode adopts its sessions once it is. */
  of(directory: string): Place {
    return isFolder(directory) ? this.below(directory, []) : { projectId: GLOBAL, path: null };
  }

  /** The place of a directory that will be made below an existing folder. */
  below(folder: string, tail: string[]): Place {
    const real = realPath(folder);
    const worktree = workTreeOf(real);
    if (!worktree) return { projectId: GLOBAL, path: [...parsePath(real).segments, ...tail].join('/') };
    const projectId = this.#ids.get(worktree) ?? projectIdOf(this.#host, worktree);
    this.#ids.set(worktree, projectId);
    return { projectId, worktree, path: [...(tailOf(real, worktree) ?? []), ...tail].join('/') };
  }
}

function projectIdOf(host: ProductHost, worktree: string): string {
  const git = (...args: string[]): string | undefined => askGitSync(host, worktree, args);
  const remote = remoteName(git('remote', 'get-url', 'origin') ?? '');
  if (remote) return hash('sha1', `git-remote:${remote}`);
  const cached = readText(join(resolve(worktree, git('rev-parse', '--git-common-dir') ?? '.git'), host.product.name));
  return cached?.trim() || git('rev-list', '--max-parents=0', 'HEAD')?.split('\n').sort()[0] || GLOBAL;
}

/** A project's id is a hash of its remote, or else its root commit. */
export function repositoryBehind(projectId: unknown): Repository | undefined {
  if (typeof projectId !== 'string' || !/^[0-9a-f]{40,64}$/.test(projectId)) return undefined;
  return { rootCommit: projectId, hasRemote: (url) => hash('sha1', `git-remote:${remoteName(url)}`) === projectId };
}

/** Unlike baton's own comparison of remotes, opencode's keeps the case of the path and ignores local ones. */
function remoteName(remote: string): string | undefined {
  const url = URL.canParse(remote) ? new URL(remote) : undefined;
  const [server, path] = url
    ? [url.hostname, url.pathname]
    : (/^(?:[^@/:]+@)?([^/:]+):(.+)$/.exec(remote) ?? []).slice(1);
  const name = path?.replace(/^\/+|(\.git)?\/*$/g, '');
  return server && name && url?.protocol !== 'file:' ? `${server.toLowerCase()}/${name}` : undefined;
}

/** Never a replacement, which would delete the project's sessions. Undo leaves the row to any that it has by then. */
export function insertProject({ projectId, worktree }: Place, now: number): InsertRow {
  return {
    op: 'insert',
    table: 'project',
    key: { id: projectId },
    values: {
      worktree: worktree ? storedPath(worktree) : '/',
      vcs: worktree ? 'git' : null,
      sandboxes: '[]',
      time_created: now,
      time_updated: now,
    },
    ifAbsent: true,
    dependants: [
      { table: 'session', column: 'project_id', undo: 'keep' },
      { table: 'project_directory', column: 'project_id', undo: 'delete' },
    ],
  };
}
