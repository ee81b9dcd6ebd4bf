import { loadAdapter } from '../../agents/index.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { askGit, describeCheckout } from '../../base/git.ts';
import { sessionKey, type Version } from '../../carriers/git/history.ts';
import { type SyncStore, versionsOf } from '../../carriers/git/store.ts';
import { shortTitle } from '../masking.ts';
import { Assembler } from './assemble.ts';
import { type SyncOptions, storeFor } from './open.ts';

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

/** The stored history, newest first. */
export async function syncLog(selection: SyncSelection = {}): Promise<SyncEntry[]> {
  const store = await storeFor(selection);
  const versions = await versionsOf(store);
  const chosen = await selectVersions(store, versions, selection);
  return entriesFor(await Assembler.for(store, chosen), versions, chosen);
}

export function entriesFor(assembler: Assembler, versions: Version[], chosen: Version[]): SyncEntry[] {
  const indexes = new Map(newestFirst(versions).map((version, at) => [version, at + 1]));
  return chosen.map((version) => {
    const { id, agent, turns } = version.session;
    const { createdAt: pushedAt, author, message, checkout } = version.push;
    const [title, project] = [shortTitle(assembler.titleOf(version)), assembler.projectOf(version)];
    return {
      index: indexes.get(version) ?? 0,
      id,
      agent,
      title,
      turns,
      project,
      pushedAt,
      author,
      message,
      ...checkout,
    };
  });
}

/** Within a push, sessions are stored newest first already. */
function newestFirst(versions: Version[]): Version[] {
  return versions.toSorted((a, b) => Date.parse(b.push.createdAt) - Date.parse(a.push.createdAt));
}

export function narrows({ ids = [], latest, current, branch, commit, agent }: SyncSelection): boolean {
  return ids.length > 0 || latest || current || [branch, commit, agent].some((text) => text !== undefined);
}

export async function selectVersions(store: SyncStore, all: Version[], selection: SyncSelection): Promise<Version[]> {
  const { host, project } = store;
  const { ids = [], latest, current, branch } = selection;
  const versions = newestFirst(all);
  const named = new Set(ids.flatMap((id) => versionsNamed(id, versions)));
  const agent = selection.agent === undefined ? undefined : (await loadAdapter(selection.agent)).name;
  const commit = selection.commit === undefined ? '' : await commitNamed(store, selection.commit);
  let chosen = versions.filter(
    (version) =>
      (ids.length === 0 || named.has(version)) &&
      (agent === undefined || version.session.agent === agent) &&
      (branch === undefined || version.push.checkout.branch === branch.trim()) &&
      (version.push.checkout.commit ?? '').startsWith(commit),
  );
  if (current) {
    const here = await describeCheckout(host, project.root);
    const sharing = (field: 'commit' | 'branch'): Version[] =>
      chosen.filter(({ push }) => here?.[field] !== undefined && push.checkout[field] === here[field]);
    chosen = sharing('commit').length > 0 ? sharing('commit') : sharing('branch');
  }
  return latest ? chosen.filter(({ push }) => push === chosen[0].push) : chosen;
}

async function commitNamed({ host, project }: SyncStore, typed: string): Promise<string> {
  const name = typed.trim();
  if (/^[0-9a-f]{4,64}$/i.test(name)) return name.toLowerCase();
  const commit = await askGit(host, project.root, ['rev-parse', '--verify', '--end-of-options', `${name}^{commit}`]);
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
