import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { textAt } from '../../base/loose-json.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import { withFile } from '../../journal/files.ts';
import { readAt } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type ChangeContext, type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, logOf } from '../../session/files.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { changeRows, columnsOf, readDatabase, requireColumns } from '../../session/stores/tables.ts';
import { compactionIn, type Message, messagesIn, objectIn, readDocument, recordsOf } from './documents.ts';
import { typedIn } from './filter.ts';
import { databasePath, editorFolders, isId, MESSAGES, placesIn, sessionsDir, stateDir, subagentOf } from './layout.ts';
import { fromTask, historyIn, readHistory, taskTranscript } from './tasks.ts';

export interface ClineSession extends LogSession {
  /** A task is the extension's older form. An export is what `convert --out` writes. */
  kind: 'session' | 'task' | 'export';
}

/** A manifest must name a provider and a model, though Cline resumes on the current ones. */
export const NO_MODEL = 'imported';

const HEAD_BYTES = 32 * 1024;

const headOf = (path: string): Buffer => withFile(path, 'r', (file) => readAt(file, 0, HEAD_BYTES));

/** Returns undefined for a session that holds no message. */
function describe(folder: string, id: string, path = placesIn(folder, id).messages): ClineSession | undefined {
  const head = headOf(path).toString();
  if (!head.includes('"role"')) return undefined;
  const document = objectIn(readDocument(placesIn(folder, id).manifest));
  const name = textAt(document, 'metadata', 'title');
  const first = /"(?:text|content)":\s*("(?:[^"\\]|\\.)*")/.exec(head)?.[1];
  // Cline may have cut its title inside a secret.
  const prompt = first ? JSON.parse(first) : (textAt(document.prompt) ?? name?.replace(/\S+$/, '') ?? '');
  const title = first || document.prompt ? titleAmong(name, typedIn(prompt)) : prompt;
  const project = textAt(document.cwd) ?? UNKNOWN_PROJECT;
  return { ...sessionAt(path, { id, agent: 'cline', project, title }), kind: 'session' };
}

export const taskFolders = (host: Host): string[] => [stateDir(host), ...editorFolders(host)];

export function listTasks(host: Host, wanted: (id: string) => boolean, scan = new Scan()): ClineSession[] {
  return taskFolders(host).flatMap((folder) => {
    const history = historyIn(folder);
    return (scan.readFile(history, () => readHistory(history)) ?? []).flatMap((task): ClineSession | [] => {
      const id = String(task.id);
      if (!isId(id) || !wanted(id)) return [];
      const [path, title] = [taskTranscript(folder, id), textAt(task.task) ?? ''];
      const project = textAt(task.cwdOnTaskInitialization) ?? UNKNOWN_PROJECT;
      const session = scan.readFile(path, () => sessionAt(path, { id, agent: 'cline', project, title }));
      return session ? { ...session, kind: 'task' } : [];
    });
  });
}

/** A task that has been resumed is a session of the same id. */
export function list(host: Host, wanted: (id: string) => boolean = () => true, scan = new Scan()): ClineSession[] {
  const sessions = scan.folders(sessionsDir(host)).flatMap((folder) => {
    const id = basename(folder);
    const { messages } = placesIn(folder, id);
    return (isId(id) && wanted(id) && scan.readFile(messages, () => describe(folder, id))) || [];
  });
  const seen = new Set(sessions.map(({ id }) => id));
  return [...sessions, ...listTasks(host, wanted, scan).filter(({ id }) => !seen.has(id) && seen.add(id))];
}

export function messagesOf({ id, kind, path }: ClineSession): Message[] {
  const messages = messagesIn(readDocument(path), id);
  return kind === 'task' ? fromTask(messages) : messages;
}

export function transcriptOf(session: ClineSession): SessionFile {
  if (session.kind === 'export') return fileAt(TRANSCRIPT, session.path);
  const places = placesIn(dirname(session.path), session.id);
  return logOf(TRANSCRIPT, () => {
    const { provider, model } = objectIn(readDocument(places.manifest));
    const messages = messagesOf(session);
    const header = provider === NO_MODEL ? {} : { provider, model };
    return recordsOf(header, messages, compactionIn(places.compaction, messages));
  });
}

/** The transcripts of the session's subagents and teammates, by their names in a bundle. */
export function subagentsOf({ id, kind, path }: ClineSession, scan = new Scan()): [name: string, path: string][] {
  const folder = dirname(path);
  if (kind !== 'session' || basename(folder) !== id) return [];
  return scan.entries(folder).flatMap((entry): [string, string][] => {
    const name = `subagents/${entry.name.slice(0, -MESSAGES.length)}.jsonl`;
    const isOne = entry.isFile() && entry.name.endsWith(MESSAGES) && entry.name !== basename(path) && subagentOf(name);
    return isOne ? [[name, join(folder, entry.name)]] : [];
  });
}

export function files(_host: Host, session: ClineSession, scan = new Scan()): SessionFile[] {
  const subagents = subagentsOf(session, scan)
    .filter(([, path]) => scan.read(path, () => readDocument(path)))
    .map(([name, path]) => logOf(name, () => recordsOf({}, messagesIn(readDocument(path), name))));
  return [transcriptOf(session), ...subagents];
}

export function strays(host: Host): string[] {
  const scan = new Scan();
  const visible = (folder: string) => scan.entries(folder).filter(({ name }) => !name.startsWith('.'));
  return visible(sessionsDir(host)).flatMap((entry) => {
    const folder = join(sessionsDir(host), entry.name);
    if (entry.isFile()) return /\.index\.json$|^subagent-spawn-queue\.json$/.test(entry.name) ? [] : folder;
    const own: string[] = isId(entry.name) ? Object.values(placesIn(folder, entry.name)) : [];
    const paths = visible(folder).map(({ name }) => join(folder, name));
    return paths.filter((path) => !own.includes(path) && !(own.length > 0 && path.endsWith(MESSAGES)));
  });
}

export function openTranscript(path: string): ClineSession | undefined {
  if (path.endsWith(MESSAGES)) {
    const id = basename(path, MESSAGES);
    return isId(id) && existsSync(path) ? describe(dirname(path), id, path) : undefined;
  }
  const about = firstRecord([headOf(path)], (header) => {
    const [id, project = UNKNOWN_PROJECT, title = ''] = ['cline_session_id', 'cwd', 'title'].map((key) =>
      header.text(key),
    );
    return id !== undefined && isId(id) && { id, agent: 'cline', project, title };
  });
  return about ? { ...sessionAt(path, about), kind: 'export' } : undefined;
}

// Cline lists a session from its manifest until it has a row for it. From then on the row wins.

const COLUMNS = 'session_id parent_session_id cwd workspace_root prompt metadata_json messages_path'.split(' ');

/** All rows, or those of one session and its subagents. */
export function rowsOf(host: Host, id?: string): Row[] {
  const path = databasePath(host);
  if (!existsSync(path)) return [];
  return readDatabase(path, (database) => {
    const columns = columnsOf(database, path, 'sessions');
    if (columns.names.length === 0) return [];
    requireColumns(columns, COLUMNS);
    const select = `SELECT ${COLUMNS.join(', ')} FROM sessions`;
    return id === undefined
      ? database.prepare(select).all()
      : database.prepare(`${select} WHERE session_id = ? OR parent_session_id = ?`).all(id, id);
  });
}

/** Gives each row the values that `edit` has for it, where they differ. */
export function updateRows(
  rows: Row[],
  edit: (row: Row) => Record<string, string | undefined>,
  { host, stage }: ChangeContext,
): Change[] {
  const changes = rows.flatMap((row): RowChange[] => {
    const values = Object.entries(edit(row)).filter(([column, value]) => value !== undefined && value !== row[column]);
    const key = { session_id: row.session_id };
    return values.length > 0
      ? [{ op: 'update', table: 'sessions', key, values: Object.fromEntries(values) as Row }]
      : [];
  });
  return changeRows(databasePath(host), changes, stage);
}

export function deleteRows(id: string, { host, stage }: ChangeContext): Change[] {
  const changes = rowsOf(host, id).map(
    ({ session_id }): RowChange => ({ op: 'delete', table: 'sessions', key: { session_id } }),
  );
  return changeRows(databasePath(host), changes, stage);
}
