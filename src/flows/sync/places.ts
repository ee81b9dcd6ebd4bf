import { isFolder, realPath } from '../../base/disk.ts';
import { normaliseRemote, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { type ProjectRoot, projectAt } from '../../bundle/manifest.ts';
import { checkoutAround, type Push, placeInProject } from '../../carriers/git/history.ts';
import { isMachine, mainCheckoutOf, workTreesOf } from '../../carriers/git/project.ts';
import type { Whereabouts } from '../../carriers/git/seen.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { joinPath, tailOf } from '../../rewrite/index.ts';
import { UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { findCheckouts, remotesIn } from '../land/checkouts.ts';

export interface Place {
  path: string;
  /** Its project is not on this machine yet, and `path` is only where it would be. */
  waitsFor?: Whereabouts;
}

/** Where on this machine the directories of a push are. */
export interface Places {
  of(push: Push, root: number): Place;
}

export async function placesFor(store: SyncStore): Promise<Places> {
  if (isMachine(store)) return new MachinePlaces(store.host);
  const { host, project, repository } = store;
  const main = await mainCheckoutOf(host, project);
  const linked = main === project.root ? [] : await workTreesOf(host, project);
  return {
    of(push, index) {
      const root = projectAt(push, index);
      // Sessions filed under a worktree are lost with it, so only its own go there.
      const own = linked.filter((tree) => push.workTrees.includes(tree) && tailOf(root.path, tree, root.os));
      const top = own.sort((a, b) => b.length - a.length)[0] ?? main;
      const path = joinPath(top, placeInProject(push, root) ?? []);
      // A backslash is part of a name on one system and a separator on another.
      if (tailOf(path, top, host.os)) return { path };
      throw repository.damaged(`${push.id} points to a directory outside the project`);
    },
  };
}

/** Matches a project by its remote, or else by its place below the home. */
export class MachinePlaces implements Places {
  readonly #host: Host;
  readonly #places = new Map<ProjectRoot, Place>();
  readonly #found = new Map<string, string | undefined>();
  #checkouts?: Map<string, string[]>;

  constructor(host: Host) {
    this.#host = host;
  }

  of(push: Push, index: number): Place {
    const root = projectAt(push, index);
    const place = this.#places.get(root) ?? this.#place(push, root);
    this.#places.set(root, place);
    return place;
  }

  /** Returns undefined if the project is not here. */
  find({ path, remote }: Whereabouts): string | undefined {
    const key = `${remote} ${path}`;
    if (!this.#found.has(key)) this.#found.set(key, this.#search(path, remote));
    return this.#found.get(key);
  }

  #search(path: string, remote?: string): string | undefined {
    const usual = isFolder(path) ? realPath(path) : undefined;
    if (!remote) return usual;
    const remotes = usual ? remotesIn(usual) : [];
    // A linked worktree has a file for its `.git`, and keeps its remotes elsewhere.
    const isLinked = usual && !isFolder(joinPath(usual, ['.git'])) && workTreeOf(usual) === usual;
    if (isLinked || remotes.includes(remote)) return usual;
    this.#checkouts ??= findCheckouts(this.#host);
    return this.#checkouts.get(remote)?.[0] ?? (remotes.length === 0 ? usual : undefined);
  }

  #place(push: Push, root: ProjectRoot): Place {
    if (root.path === UNKNOWN_PROJECT) return { path: root.path };
    const top = checkoutAround(push, root) ?? root;
    const [belowHome] = push.roots
      .flatMap((home) => (home.role === 'home' ? [tailOf(top.path, home.path, top.os)] : []))
      .filter((tail) => tail !== undefined)
      .sort((a, b) => a.length - b.length);
    const remote = top === checkoutAround(push, root) && top.git?.remote ? normaliseRemote(top.git.remote) : undefined;
    const whereabouts = { path: belowHome ? joinPath(this.#host.home, belowHome) : top.path, remote };
    const found = this.find(whereabouts);
    const path = joinPath(found ?? whereabouts.path, tailOf(root.path, top.path, top.os) ?? []);
    return { path, waitsFor: found ? undefined : whereabouts };
  }
}
