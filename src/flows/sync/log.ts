import { loadAdapter } from '../../agents/index.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { askGit, describeCheckout } from '../../base/git.ts';
import { checkoutOf, pushesOf, sessionKey, type Version } from '../../carriers/git/history.ts';
import { isMachine } from '../../carriers/git/project.ts';
import { type SyncStore, versionsOf } from '../../carriers/git/store.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import { Assembler } from './assemble.ts';
import { type SyncOptions, withStore } from './open.ts';

/** All that is given must fit. */
export interface SyncSelection extends SyncOptions {
  /** Session ids, prefixes that fit only one, or indexes in the log. */
  ids?: string[];
  /** What the newest push stored. */
  latest?: boolean;
  /** What was pushed at the current commit or, if nothing was, on the current branch. */
  current?: boolean;
  branch?: string;
  /** A commit's id or its start, or any name that git knows it by. */
  commit?: string;
  agent?: string;
  /** A text in the title or the conversation, in any letter case. Only the furthest version of each is searched. */
  search?: string;
}

/** A session as one push left it. */
export interface SyncEntry {
  /** 1 is the newest. */
  index: number;
  id: string;
  agent: string;
  title: string;
  turns: number;
  /** Its directory on this machine. */
  project: string;
  pushedAt: string;
  author?: string;
  message?: string;
  branch?: string;
  commit?: string;
  dirty: boolean;
}

/** A longer run of digits is the start of an id. */
const INDEX = /^#?\d{1,5}$/;

export const isIndex = (typed: string): boolean => INDEX.test(typed.trim());

/** The stored history, newest first. */
export function syncLog(selection: SyncSelection = {}): Promise<SyncEntry[]> {
  return withStore(selection, async (store) => {
    const versions = await versionsOf(store);
    return entriesOf(store, versions, await selectVersions(store, versions, selection));
  });
}

export async function entriesOf(store: SyncStore, versions: Version[], chosen: Version[]): Promise<SyncEntry[]> {
  const assembler = await Assembler.for(store, pushesOf(chosen));
  const indexes = new Map(newestFirst(versions).map((version, at) => [version, at + 1]));
  const renamed = await laterTitles(store);
  const texts = chosen.map((version) => renamed(version) ?? assembler.titleOf(version));
  const titles = shownTitles(store, texts);
  return chosen.map((version, at) => {
    const { id, agent, turns } = version.session;
    const { createdAt: pushedAt, author, message } = version.push;
    const known = { index: indexes.get(version) ?? 0, id, agent, title: titles[at], turns };
    return { ...known, project: assembler.projectOf(version), pushedAt, author, message, ...checkoutOf(version) };
  });
}

/** The machine's sync store holds titles unmasked. */
export function shownTitles(store: SyncStore, titles: string[]): string[] {
  return (isMachine(store) ? maskTexts(store.host, titles) : titles).map(shortTitle);
}

/** Gives the title of a session that has been renamed. */
async function laterTitles(store: SyncStore): Promise<(version: Version) => string | undefined> {
  const titles = isMachine(store) ? await (await import('./machine/revisions.ts')).currentTitles(store) : undefined;
  return ({ session }) => titles?.get(sessionKey(session));
}

/** Within a push, sessions are stored newest first already. */
function newestFirst(versions: Version[]): Version[] {
  return versions.toSorted((a, b) => Date.parse(b.push.createdAt) - Date.parse(a.push.createdAt));
}

export function narrows({ ids = [], latest, current, branch, commit, agent, search }: SyncSelection): boolean {
  return ids.length > 0 || latest || current || [branch, commit, agent, search].some((text) => text !== undefined);
}

export async function selectVersions(store: SyncStore, all: Version[], selection: SyncSelection): Promise<Version[]> {
  const { ids = [], latest, current, branch, search } = selection;
  const versions = newestFirst(all);
  const named = new Set(ids.flatMap((id) => versionsNamed(id, versions)));
  const agent = selection.agent === undefined ? undefined : (await loadAdapter(selection.agent)).name;
  const commit = selection.commit === undefined ? '' : await commitNamed(store, selection.commit);
  let chosen = versions.filter(
    (version) =>
      (ids.length === 0 || named.has(version)) &&
      (agent === undefined || version.session.agent === agent) &&
      (branch === undefined || checkoutOf(version).branch === branch.trim()) &&
      (checkoutOf(version).commit ?? '').startsWith(commit),
  );
  if (current) {
    const here = await describeCheckout(store.host, checkoutHere(store));
    const sharing = (field: 'commit' | 'branch'): Version[] =>
      chosen.filter((version) => here?.[field] !== undefined && checkoutOf(version)[field] === here[field]);
    chosen = sharing('commit').length > 0 ? sharing('commit') : sharing('branch');
  }
  if (search?.trim() === '') throw new UsageError('--search needs a text.');
  if (search !== undefined)
    chosen = await (await import('./search.ts')).versionsMentioning(store, chosen, search, await laterTitles(store));
  return latest ? chosen.filter(({ push }) => push === chosen[0].push) : chosen;
}

const checkoutHere = (store: SyncStore): string => (isMachine(store) ? store.host.cwd : store.project.root);

async function commitNamed(store: SyncStore, typed: string): Promise<string> {
  const name = typed.trim();
  if (/^[0-9a-f]{4,64}$/i.test(name)) return name.toLowerCase();
  const commit = await askGit(store.host, checkoutHere(store), [
    'rev-parse',
    '--verify',
    '--end-of-options',
    `${name}^{commit}`,
  ]);
  if (commit) return commit;
  throw new UsageError(`"${name}" is not a commit. Give at least four digits of its id, or a name that git knows.`);
}

function versionsNamed(typed: string, versions: Version[]): Version[] {
  const text = typed.trim();
  const matches = INDEX.test(text)
    ? versions.filter((_, at) => at + 1 === Number(text.replace('#', '')))
    : versions.filter(({ session }) => text !== '' && session.id.toLowerCase().startsWith(text.toLowerCase()));
  const sessions = new Set(matches.map(({ session }) => sessionKey(session))).size;
  if (sessions === 1) return matches;
  throw new BatonError(
    sessions === 0
      ? `The store has no session or index "${text}". "baton sync log" lists them, after "baton sync pull".`
      : `"${text}" is ambiguous: it fits ${sessions} stored sessions. Give more of the id, or an index.`,
  );
}
