import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { adaptersOn } from '../agents/index.ts';
import { FileCache } from '../base/caches.ts';
import { groupBy } from '../base/collections.ts';
import { configPath } from '../base/config.ts';
import { isFolder } from '../base/disk.ts';
import { BatonError, errorMessage, UsageError } from '../base/errors.ts';
import { askGitSync, workTreeOf } from '../base/git.ts';
import { type Host, typedPath } from '../base/host.ts';
import { osOfPath, samePath, tailOf } from '../rewrite/index.ts';
import type { Adapter, Session } from '../session/adapter.ts';
import { Scan } from '../session/stores/scan.ts';
import { typedFolder } from './options.ts';
import { agentsAround } from './programs.ts';

export interface Selection {
  /** Session ids, or prefixes that fit only one. */
  ids?: string[];
  /** A project, with its subdirectories. */
  project?: string;
  /** The newest session of the current directory's project, or of the machine if that has none and is no checkout. */
  last?: boolean;
  /** The session that this process runs inside, by the agent's environment. */
  this?: boolean;
  agent?: string;
}

export interface StoredSession {
  adapter: Adapter;
  session: Session;
}

export interface Found {
  /** Newest first. */
  stored: StoredSession[];
  /** The agents, folders and files that could not be read, and why. */
  problems: string[];
}

/** `last` was asked of a checkout that has no session. `project` has the machine's newest. */
export class OtherProjectError extends BatonError {
  override readonly code = 'BATON_OTHER_PROJECT';
  readonly project: string;

  constructor(project: string) {
    super(
      `This checkout has no session. The newest one is of another project, ${project}. To take it, give that as --project.`,
    );
    this.project = project;
  }
}

export function isInside(path: string, folder: string, host: Host): boolean {
  return tailOf(path, folder, osOfPath(folder, host.os)) !== undefined;
}

/** Whether a project is the typed folder or lies below it, with or without its links resolved. */
export function projectMatcher(host: Host, typed: string | undefined): (project: string) => boolean {
  if (typed === undefined) return () => true;
  const folders = [typedFolder(host, typed), typedPath(host, typed)];
  return (project) => folders.some((folder) => isInside(project, folder, host));
}

/** Any command reads it. Only `listSessions` saves it, since that knows which titles hold a secret. */
export function sessionCache(host: Host): FileCache<Session> {
  return new FileCache(host, 'sessions', [configPath(host)]);
}

/** One broken agent never stops the others. */
export async function findSessions(
  host: Host,
  { ids = [], project, agent }: Selection,
  adapters?: Adapter[],
  cache = ids.length > 0 ? undefined : sessionCache(host),
): Promise<Found> {
  const prefixes = ids.map(normaliseId);
  const wanted = (id: string): boolean =>
    prefixes.length === 0 || prefixes.some((prefix) => id.toLowerCase().startsWith(prefix));
  const isInProject = projectMatcher(host, project);
  const { stored, problems } = listFrom(
    host,
    adapters ?? (await adaptersOn(host, agent)),
    wanted,
    () => new Scan(cache),
  );
  return { stored: stored.filter(({ session }) => isInProject(session.project)), problems };
}

/** The `wanted` sessions, newest first. */
export function listFrom(
  host: Host,
  adapters: Adapter[],
  wanted: (id: string) => boolean,
  newScan = () => new Scan(),
): Found {
  const found: Found = { stored: [], problems: [] };
  for (const adapter of adapters) {
    const scan = newScan();
    try {
      for (const session of adapter.store.list(host, wanted, scan)) found.stored.push({ adapter, session });
    } catch (error) {
      found.problems.push(`${adapter.label} could not be read: ${errorMessage(error)}`);
    }
    found.problems.push(...scan.problems());
  }
  found.stored.sort((a, b) => b.session.updatedAt - a.session.updatedAt);
  return found;
}

/** The chosen sessions: at least one, or an error. */
export async function selectSessions(host: Host, selection: Selection): Promise<Found> {
  const { ids = [], project, last } = selection;
  if (selection.this) {
    if (ids.length > 0 || project !== undefined || last)
      throw new UsageError('--this names the session, so it goes without ids, --project and --last.');
    return runningSession(host, selection.agent);
  }
  if (ids.length === 0 && project === undefined && !last) {
    throw new UsageError('Name the sessions: give ids, --project or --last. "baton sessions" lists them.');
  }
  if (ids.length > 0 && last) throw new UsageError('Give either ids or --last, not both.');
  if (ids.some((id) => normaliseId(id) === ''))
    throw new UsageError('A session id is empty. "baton sessions" lists them.');
  const found = await findSessions(host, selection);
  const { problems } = found;
  if (ids.length > 0) return { stored: [...new Set(ids.map((id) => matchId(host, id, found)))], problems };
  if (found.stored.length === 0) throw noSession(project === undefined ? 'on this machine' : `in ${project}`, found);
  if (!last) return found;
  const [newest] = project === undefined ? sessionsHere(host, found.stored) : found.stored;
  if (!newest && checkoutHere(host)) throw new OtherProjectError(found.stored[0].session.project);
  return { stored: [newest ?? found.stored[0]], problems };
}

/** One agent may have started another, whose commands then see the variables of both. The inner one wrote last. */
async function runningSession(host: Host, only: string | undefined): Promise<Found> {
  const around = agentsAround(host, only);
  if (around.length === 0)
    throw new UsageError('--this works only in a command that an agent runs. In your own terminal, use --last.');
  const running: Found = { stored: [], problems: [] };
  for (const { agent, id } of around) {
    const { stored, problems } = await findSessions(host, { agent, ids: id ? [id] : [] });
    const named = stored.filter(({ session }) => session.id === id);
    // An agent that names no session has just written this command into the one that it runs.
    const [session] = id ? [...sessionsHere(host, named), ...named] : sessionsHere(host, stored);
    if (session) running.stored.push(session);
    running.problems.push(...problems);
  }
  if (running.stored.length === 0) throw noSession('on disk for the agent that runs this command', running);
  return { ...running, stored: running.stored.sort((a, b) => b.session.updatedAt - a.session.updatedAt).slice(0, 1) };
}

/** The sessions of the project that the current directory is in. */
export function sessionsHere<T extends { session: Pick<Session, 'project'> }>(host: Host, stored: T[]): T[] {
  const here = typedFolder(host, '.');
  const checkout = checkoutHere(host);
  if (checkout) {
    const workTrees = workTreesWith(host, checkout);
    return stored.filter(({ session }) => workTrees.some((folder) => isInside(session.project, folder, host)));
  }
  const tests: ((project: string) => boolean)[] = [
    (project) => samePath(project, here, host.os),
    (project) => isInside(project, here, host),
    (project) => isInside(here, project, host) && !isInside(host.home, project, host),
  ];
  for (const test of tests) {
    const matches = stored.filter(({ session }) => test(session.project));
    if (matches.length > 0) return matches;
  }
  return [];
}

/** A home that is kept in git is not one project. */
function checkoutHere(host: Host): string | undefined {
  const workTree = workTreeOf(typedFolder(host, '.'));
  return workTree === host.home ? undefined : workTree;
}

/** A checkout and the other worktrees of its repository. git is only started if there can be some. */
function workTreesWith(host: Host, checkout: string): string[] {
  const git = join(checkout, '.git');
  if (isFolder(git) && !existsSync(join(git, 'worktrees'))) return [checkout];
  const listed = askGitSync(host, checkout, ['worktree', 'list', '--porcelain'])?.match(/(?<=^worktree ).+/gm) ?? [];
  return [checkout, ...listed.map((path) => resolve(path)).filter((path) => path !== host.home)];
}

export function normaliseId(id: string): string {
  return id
    .trim()
    .toLowerCase()
    .replace(/\.jsonl$/, '');
}

const SHOWN_MATCHES = 8;

function matchId(host: Host, typed: string, found: Found): StoredSession {
  const prefix = normaliseId(typed);
  let matches = found.stored.filter(({ session }) => session.id.toLowerCase().startsWith(prefix));
  if (matches.length === 0) throw noSession(`with an id that starts with "${typed.trim()}"`, found);
  const exact = matches.filter(({ session }) => session.id.startsWith(typed.trim()));
  if (exact.length > 0) matches = exact;
  // Claude Code can hold one id in two projects.
  if (matches.length > 1 && matches.every(({ session }) => session.id === matches[0].session.id)) {
    const here = sessionsHere(host, matches);
    const own =
      here.length > 1 ? here.filter(({ session }) => workTreeOf(session.project) === checkoutHere(host)) : here;
    if (own.length === 1) return own[0];
  }
  if (matches.length === 1) return matches[0];
  const rows = matches
    .slice(0, SHOWN_MATCHES)
    .map(({ session }) => `\n  ${session.id}  ${session.agent}  ${session.project}`);
  throw new BatonError(
    `"${typed.trim()}" is ambiguous: it fits ${matches.length} sessions. Give more of the id, --agent or --project.${rows.join('')}`,
  );
}

function noSession(where: string, { problems }: Found): BatonError {
  return new BatonError([`There is no session ${where}. "baton sessions" lists them.`, ...problems].join('\n'));
}

export type Finder = (id: string) => Session | undefined;

/** Each search walks the whole store, so after this many, one full listing is cheaper. */
const SINGLE_SEARCHES = 4;

/** Finds an agent's sessions by id, for as long as one plan takes to make. */
export function finderIn(host: Host, { store }: Adapter): Finder {
  let searches = 0;
  let all: Map<string, Session[]> | undefined;
  return (id) => {
    if (++searches <= SINGLE_SEARCHES) return store.list(host, (candidate) => candidate === id)[0];
    all ??= groupBy(
      store.list(host, () => true),
      (session) => session.id,
    );
    return all.get(id)?.[0];
  };
}
