import { isAbsolute, join } from 'node:path';
import type { Tally } from '../base/collections.ts';
import { entriesOf, realPath } from '../base/disk.ts';
import { workTreeOf } from '../base/git.ts';
import type { Host, Os } from '../base/host.ts';
import { isRootPath, type ManifestRoot } from '../bundle/manifest.ts';
import { cleanPath, evidentHome, joinPath, movePath, osOfPath, type Root, tailOf } from '../rewrite/index.ts';
import type { Adapter, Session, SessionFile } from '../session/adapter.ts';
import type { LeftOut } from '../session/counts.ts';
import type { ExtraFile } from '../session/extras/read.ts';
import type { Scan } from '../session/stores/scan.ts';
import type { Work } from '../work/gather.ts';

/** What is to go into a bundle. Nothing has been read yet. */
export interface Contents {
  /** A share holds only conversations. An export also holds the state that its owner may want back. */
  kind: 'share' | 'export';
  sessions: {
    adapter: Adapter;
    session: Session;
    files(scan?: Scan): SessionFile[];
    excerpt?: { turns: string; of: number };
    /** What has been taken out of `files` already. */
    leftOut?: Tally<LeftOut>;
    /** The names of the turns that are handing it over, which stay behind. */
    handing?: string[];
  }[];
  /** From the sender. */
  message?: string;
  extras: ExtraFile[];
  /** The code of the sessions' checkouts. */
  work?: Work[];
  /** What is left out, in sentences. */
  notes: string[];
  /** The machine that the paths are from, if it is not this one. */
  origin?: {
    os: Os;
    home?: string;
    /** Another spelling of a project, by its path. */
    aliases?: Map<string, string>;
  };
}

type FolderRoot = Extract<ManifestRoot, { role: 'folder' }>;

export interface Roots {
  roots: ManifestRoot[];
  indexOf(project: string): number;
}

/**
 * Each project and its repository, each agent's data folder and each home, with the names that agents give them.
 * Any session may mention the name that one of `others` gives its project.
 */
export function findRoots(host: Host, { sessions, extras, origin }: Contents, others: Adapter[] = []): Roots {
  const uses = [...sessions.map(({ adapter, session }) => ({ adapter, project: session.project })), ...extras];
  const links = origin ? [] : linksOn(host);
  const roots: ManifestRoot[] = [];
  const indexes = new Map<string, number>();

  function add(key: string, make: () => ManifestRoot): number {
    if (!indexes.has(key)) indexes.set(key, roots.push(make()) - 1);
    return indexes.get(key) as number;
  }
  function folder(path: string): { path: string; os: Host['os']; aliases?: string[] } {
    const os = osOfPath(path, origin?.os ?? host.os);
    const real = !origin && isAbsolute(path) ? resolved(path) : path;
    const aliases = new Set([real, ...links.flatMap(([link, target]) => movePath(real, target, link) ?? [])]);
    aliases.add(origin?.aliases?.get(path) ?? path).delete(path);
    for (const alias of aliases) if (!isRootPath(alias)) aliases.delete(alias);
    return { path, os, aliases: aliases.size > 0 ? [...aliases] : undefined };
  }
  function indexOf(project: string): number {
    const path = cleanPath(project);
    return add(`project ${identity(path)}`, () => ({ role: 'project', ...folder(path) }));
  }

  const projects = new Set(uses.flatMap(({ project }) => project ?? []));
  const workTrees = new Map([...projects].map((project) => [project, origin ? undefined : workTreeOf(project)]));
  for (const project of projects) indexOf(project);
  const mentions = others.flatMap((adapter) => [...projects].map((project) => ({ adapter, project })));
  for (const { adapter, project } of [...uses, ...mentions]) {
    if (project === undefined) continue;
    for (const path of [project, workTrees.get(project) ?? project]) {
      // A repository of dotfiles at the home is not the project's.
      if (path !== project && path === host.home) continue;
      const index = indexOf(path);
      const name = adapter?.store.folderName?.(path);
      if (adapter && name) add(`folder ${name}`, () => ({ role: 'folder', name, agent: adapter.name, project: index }));
    }
  }

  const ownHome = origin ? origin.home : host.home;
  const homes = new Set([ownHome, ...[...projects].map(evidentHome)].flatMap((home) => (home ? cleanPath(home) : [])));
  for (const adapter of new Set(uses.flatMap((use) => use.adapter ?? []))) {
    const usual = [...homes].flatMap((home) => usualDataDir(host, adapter, home) ?? []);
    for (const path of origin ? usual : [cleanPath(adapter.store.dataDir(host)), ...usual]) {
      add(`data ${path}`, () => ({ role: 'data', agent: adapter.name, ...folder(path) }));
    }
  }
  for (const home of homes) add(`home ${identity(home)}`, () => ({ role: 'home', ...folder(home) }));
  const [anyProject] = projects;
  for (const adapter of anyProject ? new Set([...uses.flatMap((use) => use.adapter ?? []), ...others]) : []) {
    // A home of one name, such as /root, names nobody.
    for (const name of [...homes].flatMap((home) => (/[\\/].+[\\/]/.test(home) && homeFolderName(adapter, home)) || []))
      add(`home folder ${name}`, () => ({
        role: 'folder',
        name,
        agent: '',
        project: indexOf(anyProject),
        homeOf: adapter.name,
      }));
  }
  return { roots, indexOf };
}

/** How an agent's name for every project below a home starts, if its names spell out the path. */
function homeFolderName({ store }: Adapter, home: string): string | undefined {
  const name = store.folderName?.(home).replace(/-+$/, '');
  return store.folderName?.(joinPath(home, ['app'])).startsWith(`${name}-`) ? name : undefined;
}

/** What a folder root is called where its project is `project` and the home is `home`. */
export function folderNameHere(
  root: FolderRoot,
  adapters: Map<string, Adapter>,
  project: string,
  home: string,
): string {
  const adapter = adapters.get(root.homeOf ?? root.agent);
  return (adapter && (root.homeOf ? homeFolderName(adapter, home) : adapter.store.folderName?.(project))) ?? root.name;
}

/** `c:\app` and `C:\App` are one root. */
function identity(path: string): string {
  return osOfPath(path) === 'windows' ? path.toLowerCase().replaceAll('/', '\\') : path;
}

function usualDataDir(host: Host, adapter: Adapter, home: string): string | undefined {
  const tail = tailOf(adapter.store.dataDir({ ...host, env: {} }), host.home, host.os);
  return tail && joinPath(home, tail);
}

/** The links through which the user is likely to reach a project: the way they came here, and those in their home. */
function linksOn({ home, env, os }: Host): [link: string, target: string][] {
  const inHome = entriesOf(home).flatMap((entry) => (entry.isSymbolicLink() ? join(home, entry.name) : []));
  const candidates = [
    home,
    ...inHome,
    ...(env.PWD && isAbsolute(env.PWD) ? [env.PWD] : []),
    ...(os === 'darwin' ? ['/tmp', '/var'] : []),
  ];
  return candidates.flatMap((link): [string, string][] => {
    const target = resolved(link);
    return target === link ? [] : [[link, target]];
  });
}

/** A path that loops, or leads where the user may not look, has no other spelling. */
function resolved(path: string): string {
  try {
    return realPath(path);
  } catch {
    return path;
  }
}

/** As the path rewriter takes them. */
export function plainRoots(roots: ManifestRoot[]): Root[] {
  return roots.map((root) =>
    root.role === 'folder'
      ? { name: root.name, isPrefix: root.homeOf !== undefined }
      : { path: root.path, os: root.os, aliases: root.aliases },
  );
}

export function rootPaths(roots: ManifestRoot[]): string[] {
  return roots.flatMap((root) => (root.role === 'folder' ? root.name : [root.path, ...(root.aliases ?? [])]));
}
