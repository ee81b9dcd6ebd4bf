import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { adaptersOn } from '../../../agents/index.ts';
import { errorMessage } from '../../../base/errors.ts';
import type { Host } from '../../../base/host.ts';
import { placeKey, type Seen, type Sighting } from '../../../carriers/git/seen.ts';
import { formatOf } from '../../../jsonl/formats.ts';
import { withAccounts } from '../../../session/accounts.ts';
import { type Adapter, INERT, type Session, type SessionFile, type StagedFile } from '../../../session/adapter.ts';
import { filterContext } from '../../../session/filtering.ts';
import { Scan } from '../../../session/stores/scan.ts';
import { type Found, listFrom, type StoredSession } from '../../select.ts';

// With ten thousand sessions there is time for one `stat` of each. Only those that have changed are opened.

/** A session that differs from when it was last stored. */
export interface Changed extends StoredSession {
  /** Its files that are edited in place, such as plans and tasks. */
  documents: StagedFile[];
  /** What to note once all of it is stored. */
  settling: Pick<Sighting, 'paths' | 'settled' | 'title'>;
}

export interface Look extends Found {
  changed: Changed[];
}

/** This many of the newest sessions are searched for new side files, which no watched path would show. */
const ALWAYS_OPENED = 20;

/** The sessions that have changed, and those with the `wanted` ids. */
export async function lookAround(host: Host, seen: Seen, wanted: ReadonlySet<string>): Promise<Look> {
  const quiet = quietSessions(seen, wanted);
  const found = await listSessions(host, (id) => !quiet.ids.has(id), quiet.paths);
  const look: Look = { stored: [], changed: [], problems: found.problems };
  for (const item of found.stored) {
    try {
      const changed = examine(host, item, seen.get(item.session));
      if (changed) look.changed.push(changed);
      if (changed || wanted.has(item.session.id)) look.stored.push(changed ?? item);
    } catch (error) {
      look.problems.push(`Left out ${item.adapter.label} session ${item.session.id}: ${errorMessage(error)}`);
    }
  }
  return look;
}

/** The sessions with these ids, as they are now. */
export async function sessionsWith(host: Host, seen: Seen, ids: ReadonlySet<string>): Promise<StoredSession[]> {
  const others = [...seen.sightings].flatMap(([key, { paths }]) => (paths && !ids.has(idIn(key)) ? paths[0] : []));
  return (await listSessions(host, (id) => ids.has(id), new Set(others))).stored;
}

/** A forgotten session must leave no title behind. */
export const titleDigest = ({ title }: Session): string => hash('sha256', title).slice(0, 16);

/** The session's id in a `sessionKey` or a `placeKey`. */
export const idIn = (key: string): string => key.split(' ', 2)[1];

/** With their second accounts. */
export async function everyAdapter(host: Host): Promise<Adapter[]> {
  return (await adaptersOn(host)).flatMap((adapter) => withAccounts(host, adapter));
}

export async function listSessions(
  host: Host,
  wanted: (id: string) => boolean,
  passed = new Set<string>(),
): Promise<Found> {
  return listFrom(host, await everyAdapter(host), wanted, () => new PassingScan(passed));
}

/** Passes over some logs without touching them. */
class PassingScan extends Scan {
  readonly #passed: Set<string>;

  constructor(passed: Set<string>) {
    super();
    this.#passed = passed;
  }

  override readFile<T>(path: string, read: () => T): T | undefined {
    return this.#passed.has(path) ? undefined : super.readFile(path, read);
  }
}

function quietSessions(seen: Seen, wanted: ReadonlySet<string>): { ids: Set<string>; paths: Set<string> } {
  const quiet: { id: string; path: string; time: number }[] = [];
  const opened = new Set(wanted);
  for (const [key, { paths, settled }] of seen.sightings) {
    const id = idIn(key);
    if (paths && settled === stampOf(paths)) quiet.push({ id, path: paths[0], time: Number.parseFloat(settled) });
    else opened.add(id);
  }
  for (const { id } of quiet.sort((a, b) => b.time - a.time).slice(0, ALWAYS_OPENED)) opened.add(id);
  const passed = quiet.filter(({ id }) => !opened.has(id));
  return { ids: new Set(passed.map(({ id }) => id)), paths: new Set(passed.map(({ path }) => path)) };
}

/** Starts with the time of the first path. */
export function stampOf(paths: string[]): string {
  return paths.map(stampOfPath).join();
}

function stampOfPath(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.mtimeMs}:${stats.size}` : 'gone';
  } catch {
    // The listing names what cannot be read.
    return 'closed';
  }
}

/** Returns undefined if it is as it was when it was last stored. */
function examine(host: Host, item: StoredSession, sighting: Sighting | undefined): Changed | undefined {
  const { adapter, session } = item;
  const { id, bytes, updatedAt } = session;
  const title = titleDigest(session);
  const listed = `${updatedAt} ${title}`;
  if (sighting && !sighting.paths && sighting.settled === listed) return undefined;
  const files = adapter.store.files(host, session);
  const documents = documentsAmong(adapter, files);
  if (!files.every(hasPath) || files.length === 0)
    return { ...item, documents, settling: { paths: undefined, settled: listed, title } };

  const folders = documents.map(({ path }) => dirname(path)).filter((folder) => folder.includes(id));
  const paths = [...new Set([files[0].path, ...documents.map(({ path }) => path), ...folders])];
  const settled = stampOf(paths);
  if (sighting?.settled === settled && sighting.title === title) return undefined;
  const [time, size] = settled.split(/[:,]/, 2).map(Number);
  // The agent may have written since the listing, by which the session is compared.
  const isAsListed = size === bytes || Math.round(time) === updatedAt;
  return { ...item, documents, settling: { paths, settled: isAsListed ? settled : undefined, title } };
}

export const hasPath = (file: SessionFile): file is StagedFile => 'path' in file;

/** Whether a session's file is edited in place, and may land without trust. */
export function documentTest({ format }: Adapter): (name: string) => boolean {
  const decide = format.filter(filterContext(INERT));
  return (name) => (formatOf(name) === 'json' || name.endsWith('.md')) && decide(name) !== false;
}

function documentsAmong(adapter: Adapter, files: SessionFile[]): StagedFile[] {
  const isDocument = documentTest(adapter);
  return files.filter(hasPath).filter(({ name }) => isDocument(name));
}

export function documentsOf(host: Host, { adapter, session }: StoredSession): StagedFile[] {
  return documentsAmong(adapter, adapter.store.files(host, session));
}

/** Notes a session as stored. One that was never compared gets a sighting too, by which its deletion is known. */
export function settle(seen: Seen, session: Session, settling: Changed['settling']): void {
  if (!seen.get(session)) seen.note(session, {});
  seen.amend(placeKey(session), settling);
}
