import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { untilChanged } from '../../base/folder-readings.ts';
import { groupBy } from '../../base/groups.ts';
import type { Host } from '../../base/host.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { firstRecord, forEachRecord, mapRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove } from '../../session/adapter.ts';
import { type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, linesWith, readHead, readTail, titleFrom } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { moveFields } from '../../session/stores/moving.ts';
import type { Filed } from '../../session/stores/refiling.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { type ClaudeSession, dataDir, folderName, PLANS, projectFolder, projectsDir } from './layout.ts';
import { oldSubagentLogs } from './old-subagents.ts';
import { titleOffer } from './title.ts';

/** Claude Code repeats a session's title and place near the end, and its own picker looks no further back. */
const TAIL_BYTES = 64 * 1024;
/** How many records are searched for a first prompt. */
const HEAD_RECORDS = 200;

export const logs = new LogStore<ClaudeSession>({
  folders: (host, scan) => scan.folders(projectsDir(host)),
  logs: ['*.jsonl'],
  describer: (_host, wanted) => (path, id) => (isUuid(id) && wanted(id) ? describe(path, id) : undefined),
  sideFiles: (host, { id, path }) => ({
    'tasks/': join(dataDir(host), 'tasks', id),
    'checkpoints/': join(dataDir(host), 'file-history', id),
    '': join(dirname(path), id),
    ...oldSubagentLogs(id, path),
  }),
  known: /^(memory|sessions-index\.json|bridge-pointer\.json)$/,
  opensLog: (record) => record.get('type') !== undefined && record.get('isSidechain')?.parse() !== true,
  projectFolder,
  locations: moveRecord,
});

/** A session that records no directory counts to the project of another in its folder. */
export function listSessions(host: Host, wanted?: (id: string) => boolean, scan?: Scan): Filed<ClaudeSession>[] {
  const sessions = logs.list(host, wanted, scan);
  const placed = sessions.filter(({ project }) => project !== UNKNOWN_PROJECT).reverse();
  const projects = new Map(placed.map(({ folder, project }) => [folder, project]));
  for (const session of sessions)
    if (session.project === UNKNOWN_PROJECT) session.project = projects.get(session.folder) ?? UNKNOWN_PROJECT;
  return sessions;
}

/** Returns undefined for a file that holds no conversation. */
export function describe(path: string, id: string): ClaudeSession | undefined {
  const { size, mtimeMs } = statSync(path);
  const head = readStart(path);
  if (!head.hasMessage) return undefined;
  const tail = readTail(path, size, TAIL_BYTES);
  const titles = new Map<string, string>();
  for (const [type, title] of mapRecords(linesWith(tail, '-title"'), titleIn))
    if (!titles.has(type)) titles.set(type, title);
  const named = (type: string): string | undefined => titles.get(type) ?? head.titles.get(type);
  const title = named('custom-title') ?? titleBeside(path, id) ?? named('ai-title') ?? named('summary');
  const project = projectOf(basename(dirname(path)), head.cwd, tail);
  const updatedAt = Math.round(mtimeMs);
  return {
    id,
    agent: 'claude',
    project,
    title: titleFrom(title ?? head.prompt ?? head.fallback ?? ''),
    updatedAt,
    bytes: size,
    path,
  };
}

interface Start {
  hasMessage: boolean;
  cwd?: string;
  prompt?: string;
  fallback?: string;
  titles: Map<string, string>;
}

function readStart(path: string): Start {
  const start: Start = { hasMessage: false, titles: new Map() };
  let records = 0;
  firstRecord(readHead(path), (record) => {
    const type = record.text('type');
    start.hasMessage ||= type === 'user' || type === 'assistant';
    start.cwd ||= record.text('cwd');
    const { prompt, fallback } = titleOffer(record);
    start.prompt ??= prompt;
    start.fallback ??= fallback;
    const title = titleIn(record);
    if (title) start.titles.set(...title);
    return (start.cwd && start.prompt !== undefined) || (++records > HEAD_RECORDS && start.hasMessage) || undefined;
  });
  return start;
}

const TITLE_KEYS = new Map([
  ['custom-title', 'customTitle'],
  ['ai-title', 'aiTitle'],
  ['summary', 'summary'],
]);

function titleIn(record: Json): [type: string, title: string] | undefined {
  const type = record.text('type') ?? '';
  const key = TITLE_KEYS.get(type);
  const title = key && record.text(key);
  return title ? [type, title] : undefined;
}

function titleBeside(transcript: string, id: string): string | undefined {
  const path = join(dirname(transcript), id, 'custom-title.json');
  if (!statSync(path, { throwIfNoEntry: false })) return undefined;
  return firstRecord(readBatches(path), (record) => record.text('customTitle'));
}

/** `/cd` and worktrees file a session under a later directory than its first. */
function projectOf(folder: string, firstCwd: string | undefined, tail: Buffer): string {
  const isFiledHere = (cwd: string): boolean => [cwd, cwd.normalize('NFC')].some((each) => folderName(each) === folder);
  if (firstCwd && isFiledHere(firstCwd)) return firstCwd;
  const later = [...mapRecords([tail], (record) => record.text('relocatedCwd') ?? record.text('cwd'))];
  return later.findLast(isFiledHere) || firstCwd || later[0] || UNKNOWN_PROJECT;
}

export function sessionFiles(host: Host, session: ClaudeSession, scan?: Scan): SessionFile[] {
  return [
    ...logs.files(host, session, scan).filter(({ name }) => !basename(name).startsWith('.')),
    ...plans(host, session.path),
  ];
}

const plansBySlug = untilChanged((folder) => {
  const names = entriesOf(folder).flatMap((entry) => (entry.isFile() ? entry.name : []));
  return groupBy(names, (name) => name.replace(/(-agent-\w+)?\.md$/, ''));
});

/** Plans are filed under the session's slug, which every record carries from the first plan on. */
function plans(host: Host, transcript: string): SessionFile[] {
  const folder = join(dataDir(host), PLANS);
  const stored = plansBySlug(folder);
  if (stored.size === 0) return [];
  const { size } = statSync(transcript);
  const slugs = new Set<string>();
  let hasChained = false;
  for (let length = TAIL_BYTES; !hasChained && length < size * 8 + TAIL_BYTES; length *= 8) {
    forEachRecord([readTail(transcript, size, length)], (record) => {
      hasChained ||= record.get('uuid') !== undefined;
      const planFile = record.get('attachment')?.text('planFilePath');
      for (const slug of [record.text('slug'), planFile?.match(/([^\\/]+)\.md$/)?.[1]]) if (slug) slugs.add(slug);
    });
  }
  const names = [...slugs].flatMap((slug) => stored.get(slug) ?? []);
  return names.sort().map((name) => fileAt(`${PLANS}${name}`, join(folder, name)));
}

function moveRecord(record: Json, project: ProjectMove): void {
  moveFields(record, ['cwd', 'relocatedCwd', 'trackingPath'], project);
  moveFields(record.get('worktreeSession'), ['originalCwd', 'preEnterOriginalCwd', 'worktreePath'], project);
  moveFields(record.get('backup'), ['realParentDir'], project);
  moveCheckpoint(record.get('snapshot'), project);
}

/** A file outside the session's own directory is keyed by its absolute path, to which `/rewind` would write. */
function moveCheckpoint(snapshot: Json | undefined, project: ProjectMove): void {
  const backups = snapshot?.get('trackedFileBackups');
  const tracked = backups?.parse();
  if (!isSettings(tracked)) return;
  const moved = (path: string): string => movePath(path, project.from, project.to) ?? path;
  const files = Object.keys(tracked);
  if (files.every((file) => moved(file) === file)) {
    for (const file of files) moveFields(backups?.get(file), ['realParentDir'], project);
    return;
  }
  const entries = Object.entries(tracked).map(([file, backup]) => {
    if (isSettings(backup) && typeof backup.realParentDir === 'string')
      backup.realParentDir = moved(backup.realParentDir);
    return [moved(file), backup];
  });
  snapshot?.set('trackedFileBackups', Object.fromEntries(entries));
}
