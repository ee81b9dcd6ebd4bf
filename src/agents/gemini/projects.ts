import { basename, join } from 'node:path';
import { entriesOf, isFolder, readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import { osOfPath, samePath } from '../../rewrite/index.ts';
import { isUnknownProject, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { Scan } from '../../session/stores/scan.ts';
import { hashesNear, hashOf, pathInTexts, textsIn } from './hashes.ts';

// Gemini CLI 0.72.0 allocates a project's folder name, its slug, and records it in a registry and in two markers.

export const MARKER = '.project_root';
const MARKED = ['tmp', 'history'];

/** `GEMINI_CLI_HOME` stands in for the home, not for the data folder. */
export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? join(env.GEMINI_CLI_HOME || home, '.gemini');
}

export const registryFile = (host: Host): string => join(dataDir(host), 'projects.json');
export const trustFile = (host: Host): string => join(dataDir(host), 'trustedFolders.json');
export const projectFolder = (host: Host, slug: string): string => join(dataDir(host), 'tmp', slug);
export const markersOf = (host: Host, slug: string): string[] =>
  MARKED.map((parent) => join(dataDir(host), parent, slug, MARKER));

/** A path as the registry and the markers spell it. */
export function asRecorded(project: string): string {
  return osOfPath(project) === 'windows' ? project.toLowerCase() : project;
}

/** Also the name of a project's folder in old releases. */
export function projectHash(project: string): string {
  const kept = project.slice(-64);
  return isUnknownProject(project) && isHash(kept) ? kept : hashOf(project);
}

export const isHash = (slug: string): boolean => /^[0-9a-f]{64}$/.test(slug);

function registry(host: Host): Settings {
  const projects = readSettings(registryFile(host))?.projects;
  return isSettings(projects) ? projects : {};
}

function marked(host: Host, slug: string): string[] {
  // A closed folder has no owner that we know of. The listing names it.
  return markersOf(host, slug).flatMap((path) => new Scan().readFile(path, () => readText(path))?.trim() || []);
}

/** An entry in the registry counts unless a marker names another path. */
function isConfirmed(host: Host, slug: unknown, project: string): slug is string {
  return (
    typeof slug === 'string' && /^[\w-]+$/.test(slug) && marked(host, slug).every((owner) => samePath(owner, project))
  );
}

/** As `Projects.slugFor`, without reading every folder's markers where the project is in use. */
export function slugFor(host: Host, project: string): string {
  const slug = registry(host)[asRecorded(project)];
  const isUsed = isConfirmed(host, slug, project) && isFolder(join(projectFolder(host, slug), 'chats'));
  return isUsed ? slug : new Projects(host).slugFor(project);
}

/** The folders under `tmp` and whose they are, as they stand when this is made. */
export class Projects {
  /** By slug. Those that Gemini CLI would choose first come first. */
  readonly owners = new Map<string, string>();
  /** The slugs that Gemini CLI has taken into its registry. */
  readonly registered = new Set<string>();
  readonly #host: Host;
  readonly #unknown = new Set<string>();
  #near?: Map<string, string>;

  /** `known` are further projects whose hashed folders are to be recognised. */
  constructor(host: Host, known: string[] = []) {
    this.#host = host;
    for (const [project, slug] of Object.entries(registry(host))) {
      if (!isConfirmed(host, slug, project)) continue;
      this.owners.set(slug, project);
      this.registered.add(slug);
    }
    for (const { name } of MARKED.flatMap((parent) => new Scan().entries(join(dataDir(host), parent)))) {
      const [owner] = this.owners.has(name) ? [] : marked(host, name);
      if (owner) this.owners.set(name, owner);
    }
    const trusted = Object.keys(readSettings(trustFile(host)) ?? {});
    for (const project of new Set([...this.owners.values(), ...trusted, host.cwd, ...known])) {
      if (isFolder(projectFolder(host, projectHash(project)))) this.owners.set(projectHash(project), project);
    }
  }

  /** A hashed folder whose path cannot be worked out is a project of its own, named after the hash. */
  ownerOf(slug: string): string {
    if (!isHash(slug)) return this.owners.get(slug) ?? UNKNOWN_PROJECT;
    const owner = this.owners.get(slug) ?? (this.#unknown.has(slug) ? undefined : this.#workOut(slug));
    if (owner) this.owners.set(slug, owner);
    else this.#unknown.add(slug);
    return owner ?? `${UNKNOWN_PROJECT}/${slug}`;
  }

  #workOut(hash: string): string | undefined {
    const { home, cwd } = this.#host;
    const named =
      pathInTexts(hash, [home, cwd, ...this.owners.values()]) ??
      pathInTexts(hash, textsIn(projectFolder(this.#host, hash)));
    if (named) return named;
    this.#near ??= hashesNear(home);
    return this.#near.get(hash);
  }

  /** The slug that the project has, unless it has none yet. */
  find(project: string): string | undefined {
    return [...this.owners].find(([slug, owner]) => !isHash(slug) && samePath(owner, project))?.[0];
  }

  /**
   * Where the project's sessions belong. An old, hashed folder is copied only into an empty one, so while that is
   * still to come they go in with its sessions. Gemini CLI adopts any marked folder, and a name with a hash in it
   * cannot be allocated to another project, before or during a landing.
   */
  slugFor(project: string): string {
    // Gemini CLI finds it there if the project ever has its old path again.
    if (isUnknownProject(project) && isHash(project.slice(-64))) return projectHash(project);
    const slug = this.find(project);
    const isUsed = slug && entriesOf(projectFolder(this.#host, slug)).some(({ name }) => name !== MARKER);
    if (!isUsed && isFolder(projectFolder(this.#host, projectHash(project)))) return projectHash(project);
    if (slug) return slug;
    const name =
      basename(project.replaceAll('\\', '/'))
        .toLowerCase()
        .match(/[a-z0-9]+/g)
        ?.join('-') ?? 'project';
    // A moved project keeps its slug, so the one for its old path may be taken.
    for (let hash = projectHash(asRecorded(project)); ; hash = projectHash(hash)) {
      const candidate = `${name.slice(0, 64)}-${hash.slice(0, 8)}`;
      if (!this.owners.has(candidate)) return candidate;
    }
  }
}
