import { closeSync, existsSync, openSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { readText, realPath } from '../../base/disk.ts';
import { errorCode } from '../../base/errors.ts';
import { askGitSync, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { MIB } from '../../base/limits.ts';
import { withFile } from '../../journal/files.ts';
import { readAt, readBatches, readChunks } from '../../jsonl/lines.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { Adapter } from '../adapter.ts';
import { IN_PROJECT, OPAQUE, REFERENCED, type Staying, stayingIn, type WholeCopy, wordsOf } from './folders.ts';
import type { ExtraFile } from './read.ts';
import { referencesIn } from './references.ts';

/** The files that only a whole copy takes, and the paths that even it leaves. */
export interface Rest {
  files: (ExtraFile & { path: string })[];
  staying: { reason: Staying | 'unreadable' | 'outside'; path: string }[];
}

export function wholeCopyIn({ store }: Adapter): WholeCopy | undefined {
  return store.extras.find((source) => source.kind === 'whole');
}

/** The files of an agent that hold a login, or may. Settings that hold a key travel all the same. */
function loginsOf(host: Host, { store }: Adapter): Set<string> {
  const logins = new Set<string>();
  for (const source of store.extras)
    if (source.kind === 'login' || (source.kind === 'settings' && source.keys)) logins.add(source.path(host));
  for (const source of store.extras) if (source.kind === 'settings' && !source.keys) logins.delete(source.path(host));
  return logins;
}

/** Set-up that refers to other files is small. */
const MAX_REFERRING_BYTES = MIB;
/** Other people's code, whose documents and examples name files that have nothing to do with this machine. */
export const VENDORED = /(^|[\\/])(node_modules|\.git|marketplaces|cache)[\\/]/;

/**
 * Everything of an agent's that is not among `taken`: the rest of its folders, its untracked files in `projects`, and
 * what any of these refer to. A settings file is here as it was written, though its values are among `taken`.
 */
export function readRest(
  host: Host,
  adapter: Adapter,
  taken: ExtraFile[],
  { projects, isWholeMachine }: { projects: string[]; isWholeMachine: boolean },
): Rest {
  const whole = wholeCopyIn(adapter);
  const gathering = new Gathering(host, adapter, taken);
  for (const folder of isWholeMachine ? (whole?.folders ?? []) : [])
    gathering.add(folder.name, folder.path(host), '', stayingIn(folder));
  const places = [...new Set(projects.flatMap((project) => [project, workTreeOf(project) ?? project]))].filter(
    // There the agent's folder in a project is its own folder.
    (project) => project !== host.home && existsSync(project),
  );
  for (const project of places) gathering.addUntracked(project, wordsOf(whole?.inProject));
  gathering.addReferenced(places);
  return gathering.rest;
}

export const stayingInProject = stayingIn({ checkouts: '*/worktrees', caches: '*/node_modules */*.lock */tmp' });

class Gathering {
  readonly rest: Rest = { files: [], staying: [] };
  readonly #host: Host;
  readonly #adapter: Adapter;
  readonly #taken: ExtraFile[];
  readonly #seen: Set<string | undefined>;
  readonly #logins: Set<string>;

  constructor(host: Host, adapter: Adapter, taken: ExtraFile[]) {
    [this.#host, this.#adapter, this.#taken] = [host, adapter, taken];
    this.#seen = new Set(taken.map(({ kind, path }) => (kind === 'settings' ? undefined : path)));
    this.#logins = new Set([...loginsOf(host, adapter)].flatMap((path) => (existsSync(path) ? realPath(path) : [])));
  }

  /** Adds the file or folder `name` of `base`. Links are followed, since dotfile managers make them. */
  add(
    prefix: string,
    base: string,
    name: string,
    staying: (name: string) => Staying | undefined,
    project?: string,
    above: string[] = [],
  ): void {
    const path = join(base, name);
    if (this.#seen.has(path)) return;
    this.#seen.add(path);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats) return;
      const real = realPath(path);
      const reason = this.#logins.has(real) ? 'logins' : staying(name);
      if (reason) this.rest.staying.push({ reason, path });
      else if (stats.isFile()) {
        const file = {
          kind: 'files' as const,
          adapter: this.#adapter,
          project,
          path,
          ...contentOf(prefix + name, path),
        };
        this.rest.files.push({ ...file, executable: (stats.mode & 0o100) !== 0 || undefined });
      } else if (stats.isDirectory() && ![this.#host.home, ...above].some((outer) => tailOf(outer, real))) {
        for (const entry of readdirSync(path).sort())
          this.add(prefix, base, posix.join(name, entry), staying, project, [...above, real]);
      }
    } catch (error) {
      if (!errorCode(error)) throw error;
      this.rest.staying.push({ reason: 'unreadable', path });
    }
  }

  addUntracked(project: string, names: string[]): void {
    const present = names.filter((name) => existsSync(join(project, name)));
    if (present.length === 0) return;
    const tracked = askGitSync(this.#host, project, ['ls-files', '-z', '--', ...present])?.split('\0') ?? [];
    for (const name of tracked) if (name) this.#seen.add(join(project, name));
    for (const name of present) this.add(IN_PROJECT, project, name, stayingInProject, project);
  }

  /** A referenced file may refer to others, so the list grows while it is read. */
  addReferenced(projects: string[]): void {
    const { files } = this.rest;
    for (const file of this.#taken) if (file.kind !== 'memory') this.#follow(file, projects);
    for (const file of files) this.#follow(file, projects);
  }

  #follow({ path: file, kind: fileKind, name }: ExtraFile, projects: string[]): void {
    if (!file || fileKind === 'history' || VENDORED.test(name) || name.endsWith(OPAQUE)) return;
    if (fileKind !== 'settings' && statSync(file).size > MAX_REFERRING_BYTES) return;
    for (const { kind, path, written } of referencesIn(this.#host, file, readText(file) ?? '')) {
      if (!existsSync(path) || !statSync(path).isFile() || this.#seen.has(path)) continue;
      // A path that starts at the home stays there, even if its project moves.
      const project = /^[~$%]/.test(written) ? undefined : projects.findLast((each) => tailOf(path, each));
      const base = project ?? this.#host.home;
      const tail = tailOf(path, base);
      if (!tail) {
        if (kind === 'text' || !SYSTEM_PROGRAM.test(path)) this.rest.staying.push({ reason: 'outside', path });
      } else if (kind === 'script' && isBinary(path)) {
        this.rest.staying.push({ reason: 'outside', path });
      } else if (!project || !askGitSync(this.#host, dirname(path), ['ls-files', '--', basename(path)])) {
        this.add(REFERENCED, base, tail.join('/'), () => undefined, project);
      }
    }
  }
}

const SYSTEM_PROGRAM = /^\/(usr\/)?s?bin\/|^\/dev\//;
const SNIFFED_BYTES = 8000;

const isBinary = (path: string): boolean => withFile(path, 'r', (file) => readAt(file, 0, SNIFFED_BYTES).includes(0));

function contentOf(name: string, path: string): Pick<ExtraFile, 'name' | 'read'> {
  if (!isBinary(path) && !name.endsWith(OPAQUE)) return { name, read: () => readBatches(path) };
  return {
    name: name + OPAQUE,
    *read() {
      const descriptor = openSync(path, 'r');
      try {
        yield* readChunks(descriptor);
      } finally {
        closeSync(descriptor);
      }
    },
  };
}
