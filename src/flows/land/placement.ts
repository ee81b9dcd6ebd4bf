import { existsSync } from 'node:fs';
import { groupBy } from '../../base/collections.ts';
import { isFolder, realPath } from '../../base/disk.ts';
import { UsageError } from '../../base/errors.ts';
import { normaliseRemote, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { type Manifest, type ProjectRoot, projectAt } from '../../bundle/manifest.ts';
import { joinPath, movePath, PathIndex, tailOf } from '../../rewrite/index.ts';
import { findCheckouts, mainClone, remotesIn } from './checkouts.ts';
import type { Target } from './target.ts';

/** Where one of the sender's projects goes. */
export interface Placement {
  from: string;
  to: string;
  /** `here`: its sessions already live there. `attached`: the current directory, or `--dir`. `remote`: found by git remote. */
  reason: 'map' | 'here' | 'attached' | 'remote' | 'relative';
  remote?: string;
  /** Whether `to` is a folder on this machine. */
  exists: boolean;
  /** The sender's folder in a checkout of their repository, when `to` is plainly something else. */
  suggestion?: string;
}

export interface PlacementOptions {
  dir?: string;
  inPlace?: boolean;
  /** By root index, the projects that have sessions to land. */
  used: ReadonlySet<number>;
}

type Choice = Pick<Placement, 'to' | 'reason'>;

/** Decides where each project of a bundle goes. */
export class Placer {
  readonly #host: Host;
  readonly #manifest: Manifest;
  readonly #target: Target;
  readonly #dir?: string;
  /** Outer projects first, so that an inner one can follow. */
  readonly #order: number[];
  /** The project that attaches to the current directory: the one that holds all the others, if any does. */
  readonly #anchor?: number;
  readonly #projects: PathIndex<number>;
  readonly #homes: string[];
  #clones?: Map<string | undefined, ProjectRoot[]>;
  readonly #mainClones = new Map<string, string>();
  #checkouts?: Map<string, string[]>;

  constructor(host: Host, manifest: Manifest, target: Target, { dir, inPlace, used }: PlacementOptions) {
    [this.#host, this.#manifest, this.#target] = [host, manifest, target];
    this.#dir = dir === undefined ? undefined : target.folder(dir);
    if (this.#dir && target.isThisMachine && existsSync(this.#dir) && !isFolder(this.#dir))
      throw new UsageError(`--dir takes a folder, and ${this.#dir} is a file.`);
    this.#order = manifest.roots.flatMap(({ role }, index) => (role === 'project' ? index : []));
    this.#order.sort((a, b) => this.#root(a).path.length - this.#root(b).path.length);
    this.#projects = new PathIndex(this.#order, (index) => this.#root(index).path);
    this.#homes = manifest.roots.flatMap((root) => (root.role === 'home' ? root.path : []));
    const [first, ...others] = used;
    const holdsAll = (outer: number): boolean => others.every((inner) => this.#tail(inner, outer));
    const attaches = used.size > 0 && ((manifest.kind === 'share' && !inPlace) || dir !== undefined);
    this.#anchor = attaches ? this.#holders(first).findLast(holdsAll) : undefined;
  }

  /** `pins` are the projects whose sessions are already here, by root index. */
  place(pins: ReadonlyMap<number, string>): Map<number, Placement> {
    const fixed = new Map<number, Choice>([...pins].map(([index, to]) => [index, { to, reason: 'here' }]));
    const inner = [...pins.keys()].find((index) => this.#anchor !== undefined && this.#tail(index, this.#anchor));
    if (
      this.#anchor !== undefined &&
      !pins.has(this.#anchor) &&
      (inner === undefined || !this.#fromInner(this.#anchor, inner, pins.get(inner) ?? ''))
    ) {
      fixed.set(this.#anchor, { to: this.#dir ?? this.#target.folder('.'), reason: 'attached' });
    }
    for (const index of this.#order) {
      const to = this.#target.mapped(this.#root(index).path, this.#root(index).os);
      if (to) fixed.set(index, { to, reason: 'map' });
    }

    const fixedIndex = new PathIndex([...fixed], ([index]) => this.#root(index).path);
    const placements = new Map<number, Placement>();
    for (const index of this.#order) {
      const { path, git } = this.#root(index);
      const { to, reason } = fixed.get(index) ?? this.#around(index, fixedIndex) ?? this.#byPosition(index, placements);
      const exists = this.#target.isThisMachine && existsSync(to);
      const suggestion = reason === 'attached' && this.#dir === undefined ? this.#suggest(index, to) : undefined;
      placements.set(index, { from: path, to, reason, remote: git?.remote, exists, suggestion });
    }
    return placements;
  }

  /** The repository of a project that has been placed goes with it. */
  #around(index: number, fixed: PathIndex<[number, Choice]>): Choice | undefined {
    if (!this.#root(index).git && index !== this.#anchor) return undefined;
    for (const [inner, { to, reason }] of fixed.within(this.#root(index).path)) {
      if (!this.#tail(inner, index)) continue;
      const outer = this.#fromInner(index, inner, to) ?? (this.#manifest.kind === 'share' ? workTreeOf(to) : undefined);
      if (outer) return { to: outer, reason };
    }
    return undefined;
  }

  /** The place of an outer project, if that of an inner one ends with the same folders as it did for the sender. */
  #fromInner(outer: number, inner: number, innerPlace: string): string | undefined {
    const tail = this.#tail(inner, outer) ?? [];
    const above = innerPlace.replace(new RegExp(`([\\\\/][^\\\\/]+){${tail.length}}$`), '');
    return above !== '' && joinPath(above, tail) === innerPlace ? above : undefined;
  }

  /** As it lay within the project or home that held it, unless its repository is checked out elsewhere. */
  #byPosition(index: number, placed: Map<number, Placement>): Choice {
    const { path, os, git } = this.#root(index);
    const holders = [
      ...this.#projects.around(path).flatMap((outer) => placed.get(outer) ?? []),
      ...this.#homes.map((from) => ({ from, to: this.#dir ?? this.#target.home })),
    ];
    const [holder] = holders.filter(({ from }) => tailOf(path, from, os)).sort((a, b) => b.from.length - a.from.length);
    const outside =
      this.#target.canHold(path) && !this.#dir ? path : joinPath(this.#dir ?? this.#target.home, foldersOf(path));
    const usual = holder ? joinPath(holder.to, tailOf(path, holder.from, os) ?? []) : outside;
    if (!this.#target.isThisMachine) return { to: usual, reason: 'relative' };
    const remote = git?.remote && normaliseRemote(git.remote);
    const mayMove = remote && !this.#dir && !isCheckoutOf(usual, remote);
    const found = mayMove ? this.#ownCheckout(index, remote) : undefined;
    return found ? { to: found, reason: 'remote' } : { to: realPath(usual), reason: 'relative' };
  }

  /** A checkout here can stand for only one of the sender's: the checkpoints of another would overwrite its files. */
  #ownCheckout(index: number, remote: string): string | undefined {
    const { path, isSecond } = this.#root(index);
    this.#clones ??= groupBy(
      this.#order.map((each) => this.#root(each)),
      ({ git }) => git?.remote && normaliseRemote(git.remote),
    );
    const clones = this.#clones.get(remote) ?? [];
    if (!this.#mainClones.has(remote)) {
      const firsts = clones.flatMap((clone) => (clone.isSecond ? [] : clone.path));
      this.#mainClones.set(remote, mainClone(firsts, remote));
    }
    if (isSecond || this.#mainClones.get(remote) !== path) return undefined;
    const others = clones.flatMap((clone) =>
      clone.path === path
        ? []
        : [clone.path, ...this.#homes.flatMap((home) => movePath(clone.path, home, this.#target.home) ?? [])],
    );
    this.#checkouts ??= findCheckouts(this.#host);
    return this.#checkouts.get(remote)?.find((found) => !others.some((other) => realPath(other) === found));
  }

  #suggest(index: number, to: string): string | undefined {
    const repository = this.#holders(index).findLast((outer) => this.#root(outer).git?.remote);
    if (repository === undefined || !this.#target.isThisMachine) return undefined;
    const remote = normaliseRemote(this.#root(repository).git?.remote ?? '');
    const [own, tail] = [workTreeOf(to) ?? to, this.#tail(index, repository) ?? []];
    if (isCheckoutOf(own, remote)) {
      // In another folder of the right repository, the conversation's paths would name the wrong files.
      const twin = joinPath(own, tail);
      return twin !== to && existsSync(twin) ? twin : undefined;
    }
    const found = this.#checkoutOf(remote);
    return found && joinPath(found, tail);
  }

  #checkoutOf(remote: string): string | undefined {
    this.#checkouts ??= findCheckouts(this.#host);
    return this.#checkouts.get(remote)?.[0];
  }

  /** The project and those that hold it, outer ones first. */
  #holders(index: number): number[] {
    return this.#projects.around(this.#root(index).path).filter((outer) => this.#tail(index, outer));
  }

  #root(index: number): ProjectRoot {
    return projectAt(this.#manifest, index);
  }

  #tail(inner: number, outer: number): string[] | undefined {
    return tailOf(this.#root(inner).path, this.#root(outer).path, this.#root(outer).os);
  }
}

/** A linked worktree keeps its remotes elsewhere, and gets the benefit of the doubt. */
function isCheckoutOf(folder: string, remote: string): boolean {
  const isLinked = existsSync(joinPath(folder, ['.git'])) && !existsSync(joinPath(folder, ['.git', 'config']));
  return isLinked || remotesIn(folder).includes(remote);
}

/** Without the drive, if there is one. */
function foldersOf(path: string): string[] {
  return path.split(/[\\/]/).filter((folder) => folder !== '' && !folder.endsWith(':'));
}
