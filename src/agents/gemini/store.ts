import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type ProjectMove, type StagedFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, lastInTail, sessionAt } from '../../session/stores/logs.ts';
import { moveList } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { isPrompt, isSummary } from './filter.ts';
import { isLog, logAt, operationOf } from './log.ts';
import { textOf } from './parts.ts';
import { isHash, Projects, projectFolder } from './projects.ts';

/** An id also names a folder beside these, which Gemini CLI deletes with the session. */
const RESERVED = /^(chats|logs|tool-outputs|memory|checkpoints|plans|images)$/i;

const ATTACHED = '--- Content from referenced files ---';

export function isId(id: string): boolean {
  return /^\w[\w-]{0,127}$/.test(id) && !RESERVED.test(id);
}

/** Lists every session file, though several may hold one session. A project keeps its folder when it moves. */
export const logs = new LogStore({
  folders: (host, scan) => scan.folders(projectFolder(host, '')),
  logs: ['chats/session-*.json', 'chats/session-*.jsonl'],
  describer(host, wanted) {
    const projects = new Projects(host);
    return (path) => {
      const session = describe(path, UNKNOWN_PROJECT, wanted);
      return session && { ...session, project: projects.ownerOf(slugOf(path)) };
    };
  },
  sideFiles: (_host, { id, path }) => sessionFolders(id, path),
  known: /^(?!chats(\/|$)|checkpoint-.*\.json$)/,
  opensLog,
  locations: moveDirectories,
});

export function listSessions(host: Host, wanted: (id: string) => boolean, scan?: Scan): LogSession[] {
  return newestOfEach(logs.list(host, wanted, scan));
}

/** Gemini CLI leaves the old file behind when it continues a `.json` session or copies a hashed folder. */
function newestOfEach(files: LogSession[]): LogSession[] {
  const age = ({ path }: LogSession): number => 2 * Number(isHash(slugOf(path))) + Number(path.endsWith('.json'));
  const oldestFirst = files.toSorted((a, b) => a.updatedAt - b.updatedAt || age(b) - age(a));
  return [...new Map(oldestFirst.map((file) => [`${file.id} ${file.project}`, file])).values()];
}

/**
 * An old chat without a prompt is no stray. Old releases began another file under the same id at a compaction, and
 * Gemini CLI lists only the last, so the earlier ones are named.
 */
export function strays(host: Host): string[] {
  const stem = ({ id, project, path }: LogSession): string => `${id} ${project} ${basename(path).split('.')[0]}`;
  const files = logs.list(host);
  const listed = new Set(newestOfEach(files).map(stem));
  const isEmptyChat = (path: string): unknown =>
    path.endsWith('.json') && new Scan().readFile(path, () => firstRecord(logAt(TRANSCRIPT, path).read(), opensLog));
  const earlier = files.filter((file) => !listed.has(stem(file)));
  return [...logs.strays(host, files).filter((path) => !isEmptyChat(path)), ...earlier.map(({ path }) => path)];
}

function opensLog(record: Json): boolean {
  return operationOf(record) === 'header' && record.text('kind') !== 'subagent';
}

export const slugOf = (transcript: string): string => basename(dirname(dirname(transcript)));

/** Returns undefined for a subagent's log, or a file with no prompt. No record holds the project. */
export function describe(path: string, project: string, wanted: (id: string) => boolean): LogSession | undefined {
  const isDocument = path.endsWith('.json');
  const start = isDocument ? [...logAt(TRANSCRIPT, path).read()] : undefined;
  const header = firstRecord(start ?? readHead(path, 1024), (record) => ({
    id: opensLog(record) ? record.text('sessionId') : undefined,
    summary: record.text('summary'),
    lastUpdated: record.text('lastUpdated'),
  }));
  if (!header?.id || !isId(header.id) || !wanted(header.id)) return undefined;
  const prompt = firstPrompt(start ?? readHead(path));
  if (prompt === undefined) return undefined;

  const latest = (key: 'summary' | 'lastUpdated'): string | undefined =>
    isDocument ? header[key] : lastInTail(path, `"${key}"`, (record) => (record.get('$set') ?? record).text(key));
  const title = latest('summary') || header.summary || prompt;
  const session = sessionAt(path, { id: header.id, agent: 'gemini', project, title });
  // The recorded time, not the file's, decides when Gemini CLI deletes it.
  return { ...session, updatedAt: Date.parse(latest('lastUpdated') ?? '') || session.updatedAt };
}

/** A command such as `/model`, which landing may have quoted, is the title only if nothing else was typed. */
function firstPrompt(batches: Iterable<Buffer>): string | undefined {
  let command: string | undefined;
  const typed = firstRecord(batches, (record) => {
    for (const message of (record.get('$set') ?? record).get('messages')?.items() ?? [record]) {
      if (!isPrompt(message) && !isSummary(message)) continue;
      const [text] = textOf(message.get('displayContent') ?? message.get('content')).split(ATTACHED);
      if (!/^(> )?\/[\w:-]+(\s|$)/.test(text)) return text;
      command ??= text;
    }
    return undefined;
  });
  return typed ?? command;
}

/** The folders whose files belong to one session, by the prefix that those have in a bundle. */
function sessionFolders(id: string, transcript: string): Record<string, string> {
  const chats = dirname(transcript);
  return {
    'subagents/': join(chats, id),
    'tool-outputs/': join(dirname(chats), 'tool-outputs', `session-${id}`),
    'plans/': join(dirname(chats), id, 'plans'),
  };
}

/** A subagent's chat of the old form, `NAME.json`, travels as the log `NAME.jsonl`, unless there is one. */
export function sessionFiles(host: Host, session: LogSession, scan?: Scan): StagedFile[] {
  const files = logs.files(host, session, scan);
  const names = new Set(files.map(({ name }) => name));
  return files.map((file) => {
    const asLog = `${file.name}l`;
    const name = isLog(asLog) && !names.has(asLog) ? asLog : file.name;
    return isLog(name) ? { ...file, ...logAt(name, file.path) } : file;
  });
}

function moveDirectories(record: Json, project: ProjectMove): void {
  moveList(record.get('$set') ?? record, 'directories', project);
}
