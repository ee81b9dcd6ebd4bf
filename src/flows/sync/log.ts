import { loadAdapter } from '../../agents/index.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { askGit, describeCheckout } from '../../base/git.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { checkoutOf, pushesOf, sessionKey, type Version, withoutPassed } from '../../carriers/git/history.ts';
import { isMachine } from '../../carriers/git/project.ts';
import { type SyncStore, versionsOf } from '../../carriers/git/store.ts';
import type { Readable } from '../inspect.ts';
import { withShownTitles } from '../masking.ts';
import { sessionsMentioning } from '../search.ts';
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
  const entries = chosen.map((version) => {
    const title = renamed(version) ?? assembler.titleOf(version);
    const { id, agent, turns } = version.session;
    const { createdAt: pushedAt, author, message } = version.push;
    const known = { index: indexes.get(version) ?? 0, id, agent, title, turns };
    return { ...known, project: assembler.projectOf(version), pushedAt, author, message, ...checkoutOf(version) };
  });
  return withShownTitles(store.host, entries);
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
  if (search !== undefined) chosen = await versionsMentioning(store, chosen, search);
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

/** The selected versions, newest first, without those that another of them adds to. Never none. */
export async function furthestOf(store: SyncStore, versions: Version[], selection: SyncSelection): Promise<Version[]> {
  const chosen = await selectVersions(store, versions, selection);
  const furthest = withoutPassed(chosen);
  if (furthest.length > 0) return furthest;
  throw new BatonError('No stored session fits. "baton sync pull" fetches them, and "baton sync log" lists them.');
}

const SEARCHED_AT_ONCE = 200;

/** The furthest of these versions whose title or conversation holds `text`, ignoring case. */
async function versionsMentioning(store: SyncStore, versions: Version[], text: string): Promise<Version[]> {
  const titleOf = await laterTitles(store);
  const assembler = await Assembler.for(store, pushesOf(versions));
  const readable = withoutPassed(versions).filter((version) => assembler.adapterOf(version));
  const found: Version[] = [];
  for (let start = 0; start < readable.length; start += SEARCHED_AT_ONCE) {
    const spool = new Spool();
    try {
      const { assembled } = await assembler.assemble(readable.slice(start, start + SEARCHED_AT_ONCE), spool);
      const items = [...assembled].flatMap(([version, files]) => {
        const adapter = assembler.adapterOf(version);
        const session = { ...version.session, project: '', title: titleOf(version) ?? assembler.titleOf(version) };
        return adapter
          ? { version, session, adapter: { ...adapter, store: { ...adapter.store, files: () => files } } }
          : [];
      });
      for await (const { version } of sessionsMentioning(store.host, items, text, store)) found.push(version);
    } finally {
      spool.close();
    }
  }
  return found;
}

/** Hands `read` the selected sessions, by default those of the newest push. Their files last until it has finished. */
export async function syncShow(
  selection: SyncSelection,
  read: (entries: SyncEntry[], content: Readable) => Promise<void>,
): Promise<void> {
  const [{ inspect }, { sourceFrom }] = await Promise.all([import('../inspect.ts'), import('./landing.ts')]);
  const { source, entries } = await withStore(selection, async (store) => {
    const versions = await versionsOf(store);
    const chosen = await furthestOf(store, versions, narrows(selection) ? selection : { latest: true });
    const assembler = await Assembler.for(store, pushesOf(chosen));
    const readable = chosen.filter((version) => assembler.adapterOf(version));
    const entries = await entriesOf(store, versions, readable);
    return { entries, source: await sourceFrom(store, assembler, readable, selection) };
  });
  await inspect(source, { ...selection, read: (_, content) => read(entries, content) }).finally(source.close);
}
