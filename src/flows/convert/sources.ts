import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { AGENT_NAMES, loadAdapter } from '../../agents/index.ts';
import { entriesOf, filesBelow, isFolder, realPath } from '../../base/disk.ts';
import { BatonError, errorMessage, UsageError } from '../../base/errors.ts';
import { type Host, typedPath } from '../../base/host.ts';
import type { Adapter } from '../../session/adapter.ts';
import { findSessions, isInside, type Selection, type StoredSession, selectSessions, sessionsHere } from '../select.ts';
import { declaresFormat, isNeutral, neutral, openConversation } from './neutral/index.ts';

export interface SourceSession extends StoredSession {
  /** The transcript, for a session that is in no store. */
  file?: string;
  /** It came with a project or a folder, and was not asked for by name. */
  isImplied?: boolean;
}

export interface Sources {
  sources: SourceSession[];
  /** Files in a folder that look like transcripts, and are not any agent's. */
  unread: { file: string; detail: string }[];
  problems: string[];
}

const TRANSCRIPT_FILE = /\.(jsonl|json|zstd?|db)$/i;

/** Besides ids, `ids` may hold the paths of projects, of transcripts and of folders of them. */
export async function findSources(host: Host, selection: Selection, target: string): Promise<Sources> {
  const { ids: named = [], project, last } = selection;
  const agent = selection.agent ?? (host.store?.root && (await ownerOfStore(host)));
  const paths = named.filter((name) => /[\\/]/.test(name) || (name.trim() !== '' && existsSync(typedPath(host, name))));
  const ids = named.filter((name) => !paths.includes(name));
  if (paths.length > 0 && (last || selection.this || project !== undefined)) {
    throw new UsageError('Give either paths or --project and --last, not both.');
  }
  const found: Sources = { sources: [], unread: [], problems: [] };
  if (ids.length > 0 || paths.length === 0) {
    const { stored, problems } = await selectSessions(host, { ids, project, last, agent, this: selection.this });
    const isOwn = last && !agent && stored[0].adapter.name === target;
    const chosen = (isOwn && (await lastOfOthers(host, project, target))) || stored;
    found.sources = chosen.map((each) => ({ ...each, isImplied: ids.length === 0 && !last && !selection.this }));
    found.problems = problems;
  }
  for (const typed of paths) await addPath(host, typedPath(host, typed), agent, found);
  const keyOf = ({ session, file }: SourceSession): string =>
    file ?? JSON.stringify([session.agent, session.id, session.project]);
  return { ...found, sources: [...new Map(found.sources.map((source) => [keyOf(source), source])).values()] };
}

/** `--last` means the newest session that is not in the target already. */
async function lastOfOthers(
  host: Host,
  project: string | undefined,
  target: string,
): Promise<StoredSession[] | undefined> {
  const { stored } = await findSessions(host, { project });
  const here = project === undefined ? sessionsHere(host, stored) : [];
  const newest = (here.length > 0 ? here : stored).find(({ adapter }) => adapter.name !== target);
  return newest && [newest];
}

async function ownerOfStore(host: Host): Promise<string> {
  const owners: string[] = [];
  for (const agent of AGENT_NAMES) {
    if ((await findSessions(host, { agent })).stored.length > 0) owners.push(agent);
  }
  if (owners.length === 1) return owners[0];
  const whose = owners.length === 0 ? 'No sessions were found' : `There are sessions of ${owners.join(' and ')}`;
  throw new UsageError(`${whose} in the source store. Name an agent's data folder, and say whose it is with --agent.`);
}

async function addPath(host: Host, path: string, agent: string | undefined, found: Sources): Promise<void> {
  if (!existsSync(path)) throw new BatonError(`${path} does not exist. Name a session, a project or a transcript.`);
  if (!isFolder(path)) {
    found.sources.push(await open(host, path, agent));
    return;
  }
  // `--project` can insist on a project, so transcripts that lie right in the folder come first.
  const names = entriesOf(path).flatMap((entry) => (entry.isFile() ? entry.name : []));
  const atTop = await openAll(host, path, names, agent);
  const { stored, problems } =
    atTop.sources.some(({ adapter }) => adapter !== neutral) || isNeutral(agent)
      ? { stored: [], problems: [] }
      : await findSessions(host, { project: path, agent });
  const { sources, unread } =
    stored.length > 0 ? { sources: stored, unread: [] } : await openAll(host, path, filesBelow(path), agent);
  if (sources.length === 0) {
    throw new BatonError(
      `${path} is no project with sessions, and holds no transcript. "baton sessions" lists projects.`,
    );
  }
  for (const source of sources) found.sources.push({ ...source, isImplied: true });
  found.unread = found.unread.concat(unread);
  found.problems.push(...problems);
}

async function openAll(host: Host, folder: string, names: string[], agent: string | undefined): Promise<Sources> {
  const found: Sources = { sources: [], unread: [], problems: [] };
  const files = names.filter((name) => TRANSCRIPT_FILE.test(name) && !basename(name).startsWith('.'));
  const ids = new Set<string>();
  // A session's side files lie deeper than its transcript, in a folder named after it.
  for (const name of files.sort((a, b) => a.split('/').length - b.split('/').length)) {
    if (name.split('/').some((part) => ids.has(part))) continue;
    const file = join(folder, name);
    try {
      const source = await open(host, file, agent);
      found.sources.push(source);
      ids.add(source.session.id);
    } catch (error) {
      found.unread.push({ file, detail: errorMessage(error) });
    }
  }
  return found;
}

async function open(host: Host, file: string, agent: string | undefined): Promise<SourceSession> {
  const asNeutral = (): SourceSession => ({ adapter: neutral, session: openConversation(file), file });
  if (agent ? isNeutral(agent) : declaresFormat(file)) return asNeutral();
  for (const name of agent ? [agent] : AGENT_NAMES) {
    const adapter = await loadAdapter(name);
    const session = adapter.store.openTranscript?.(file);
    if (!session) continue;
    // Inside a store, a session is more than its file.
    const twins = isInStore(host, adapter, file) ? adapter.store.list(host, (id) => id === session.id) : [];
    const stored = twins.find(({ project, bytes }) => project === session.project && bytes === session.bytes);
    return stored ? { adapter, session: stored } : { adapter, session, file };
  }
  // Its reader says what is wrong with one.
  if (!agent && /\.json$/i.test(file)) return asNeutral();
  const whose = agent ? (await loadAdapter(agent)).label : 'an agent that baton knows';
  throw new BatonError(`${file} is not a transcript of ${whose}. For a bundle, use "baton import --to".`);
}

export function isInStore(host: Host, adapter: Adapter, file: string): boolean {
  return isInside(realPath(file), realPath(adapter.store.dataDir(host)), host);
}
