import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { listAt, textAt } from '../../base/loose-json.ts';
import { isAnyLocked } from '../../base/processes.ts';
import { editSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord, forEachRecord } from '../../jsonl/records.ts';
import { cleanPath } from '../../rewrite/index.ts';
import {
  type ChangeContext,
  type Diagnosis,
  type Problem,
  type ProjectMove,
  type SessionFile,
  UNKNOWN_PROJECT,
  type Upkeep,
} from '../../session/adapter.ts';
import { linesWith, readHead, readTail } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt, sessionsIn } from '../../session/stores/logs.ts';
import { editText, identityOf } from '../../session/stores/moving.ts';
import type { Filed } from '../../session/stores/refiling.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { cleanupPeriod } from '../../session/stores/settings.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { liveMarkers } from '../../session/stores/working-folders.ts';
import { withImages } from './blobs.ts';
import { addSession, type Catalogue, deleteSession, moveRows, readCatalogue, type SessionRow } from './catalogue.ts';
import { databasePath, dataDir, projectFolder, projectsDir } from './layout.ts';
import { isPrompt, TITLE_KEYS, typedText } from './records.ts';

const HEAD_RECORDS = 100;
const TAIL_BYTES = 64 * 1024;

const logStore = (withDeleted: boolean): LogStore =>
  new LogStore({
    folders: (host, scan) => scan.folders(projectsDir(host)),
    logs: ['*.jsonl'],
    describer(host, wanted) {
      const rows = readCatalogue(host)?.rows;
      return (path, id) => {
        const row = rows?.get(id);
        if (!isUuid(id) || !wanted(id) || (row?.deleted_at && !withDeleted)) return undefined;
        const listed = row && join(projectFolder(host, row.cwd), `${id}.jsonl`);
        const isStrayCopy = listed && existsSync(listed) && identityOf(listed) !== identityOf(path);
        return isStrayCopy ? undefined : describe(path, id, row);
      };
    },
    sideFiles(_host, { path }) {
      const stem = path.slice(0, -'.jsonl'.length);
      return { 'meta.json': `${stem}.meta.json`, 'rollback.jsonl': `${stem}.file-rollback.ndjson`, '': stem };
    },
    known: /^memory$/,
    opensLog: (record) => record.get('type') !== undefined,
    projectFolder,
    locations: ['cwd'],
  });

export const logs = logStore(false);
/** A session that the app has deleted keeps its transcript, which moves with the rest. */
export const logsWithDeleted = logStore(true);

/** Returns undefined for a file that holds no conversation. */
export function describe(path: string, id: string, row?: SessionRow): LogSession | undefined {
  const titles = new Map<string, string>();
  const noteTitle = (record: Json): void => {
    const type = record.text('type') ?? '';
    const title = TITLE_KEYS.has(type) && record.text(TITLE_KEYS.get(type) as string);
    if (title) titles.set(type, title);
  };
  let [records, hasMessage, cwd] = [0, false, row?.cwd];
  const prompt = firstRecord(readHead(path), (record) => {
    hasMessage ||= record.text('type') === 'message';
    cwd ||= record.text('cwd');
    noteTitle(record);
    if (isPrompt(record)) return typedText(record);
    return ++records > HEAD_RECORDS && hasMessage ? '' : undefined;
  });
  if (!hasMessage) return undefined;
  const named = row?.custom_title || row?.title;
  if (!named)
    forEachRecord([...linesWith(readTail(path, statSync(path).size, TAIL_BYTES), '-title"')].reverse(), noteTitle);
  const title = named || [...TITLE_KEYS.keys()].map((type) => titles.get(type)).find(Boolean) || prompt || '';
  return sessionAt(path, { id, agent: 'workbuddy', project: cwd ? cleanPath(cwd) : UNKNOWN_PROJECT, title });
}

export function sessionFiles(host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  const files = logs.files(host, session, scan);
  return files.map((file) => (file.name.endsWith('.jsonl') ? withImages(file, join(dataDir(host), 'blobs')) : file));
}

export const upkeep: Upkeep<LogSession> = {
  isOpen: isRunning,
  isRunningIn: (host, from) => isRunning(host) && sessionsIn(logs.list(host), from).length > 0,
  move,
  remove,
  diagnose,
  retention: (host, read) =>
    host.env.CODEBUDDY_DISABLE_SESSION_HISTORY_CLEANUP === '1'
      ? undefined
      : cleanupPeriod(join(dataDir(host), 'settings.json'), read),
};

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage } = context;
  const catalogue = readCatalogue(host);
  const changes = [
    ...logsWithDeleted.move(project, context),
    ...changeRows(databasePath(host), catalogue ? moveRows(catalogue, project) : [], stage),
  ];
  if (changes.length > 0) requireClosed(host);
  return changes;
}

function remove(session: LogSession, context: ChangeContext): Change[] {
  const { host, stage } = context;
  requireClosed(host);
  const catalogue = readCatalogue(host);
  return [
    ...logs.remove(session, context),
    ...forgetRecent(session.id, context),
    ...changeRows(databasePath(host), catalogue ? deleteSession(catalogue, session.id) : [], stage),
  ];
}

function forgetRecent(id: string, { host, stage }: ChangeContext): Change[] {
  const path = join(dataDir(host), 'app', 'sessions.json');
  const recent = listAt(readSettings(path), 'sessions');
  const value = recent.filter((entry) => textAt(entry, 'conversationId') !== id);
  if (value.length === recent.length) return [];
  return editText(path, (text) => editSettings(text, path, [{ path: ['sessions'], value }]), stage);
}

function diagnose(host: Host): Diagnosis {
  const catalogue = readCatalogue(host);
  const sessions = logs.list(host);
  const problems = sessions.flatMap((session) =>
    catalogue?.rows.has(session.id) ? misfiled(host, session) : unlisted(host, session, catalogue),
  );
  return { problems };
}

function unlisted(host: Host, session: LogSession, catalogue: Catalogue | undefined): Problem {
  const problem = { session: session.id, message: 'It has no row in workbuddy.db, so WorkBuddy does not list it.' };
  if (!catalogue) return problem;
  const [account = '', other] = catalogue.accounts;
  if (other) return { ...problem, message: `${problem.message} Share it to a file, and import that under an account.` };
  function repair({ stage }: ChangeContext): Change[] {
    requireClosed(host);
    return changeRows(databasePath(host), addSession(catalogue as Catalogue, session, account), stage);
  }
  return { ...problem, repair };
}

function misfiled(host: Host, session: Filed<LogSession>): Problem[] {
  return logs.misfiled(host, session, 'WorkBuddy').map((problem) => ({
    ...problem,
    repair(context) {
      requireClosed(host);
      return problem.repair?.(context) ?? [];
    },
  }));
}

/** The app holds its database open, and each engine that it starts keeps a marker, which a crash leaves behind. */
function isRunning(host: Host): boolean {
  return isAnyLocked([databasePath(host)]) || liveMarkers(dataDir(host)).length > 0;
}

export function requireClosed(host: Host): void {
  if (isRunning(host)) throw new BusyError('WorkBuddy is running, so nothing was changed. Quit it and try again.');
}
