import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord, forEachRecord } from '../../jsonl/records.ts';
import { cleanPath } from '../../rewrite/index.ts';
import { type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { linesWith, readHead, readTail } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt } from '../../session/stores/logs.ts';
import { identityOf } from '../../session/stores/moving.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { withImages } from './blobs.ts';
import { readCatalogue, type SessionRow } from './catalogue.ts';
import { dataDir, projectFolder, projectsDir } from './layout.ts';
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
