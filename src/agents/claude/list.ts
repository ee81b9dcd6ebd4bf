import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { firstRecord, forEachRecord, mapRecords } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, filesAt, linesWith, readHead, readTail, titleFrom } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { type ClaudeSession, dataDir, folderName, PLANS, projectsDir, sessionFolders } from './layout.ts';
import { isPrompt, textOf } from './records.ts';

/** Claude Code repeats a session's title and place near the end, and its own picker looks no further back. */
const TAIL_BYTES = 64 * 1024;
/** How many records are searched for a first prompt. */
const HEAD_RECORDS = 200;

export function listSessions(host: Host, wanted: (id: string) => boolean): ClaudeSession[] {
  return entriesOf(projectsDir(host)).flatMap(({ name }) => {
    const folder = join(projectsDir(host), name);
    const entries = entriesOf(folder);
    const sideFolders = new Set(entries.map((entry) => entry.name));
    const sessions = entries.flatMap((entry) => {
      const id = entry.name.slice(0, -'.jsonl'.length);
      if (!entry.name.endsWith('.jsonl') || entry.isDirectory() || !isUuid(id) || !wanted(id)) return [];
      return unlessMissing(() => describe(join(folder, entry.name), id, sideFolders.has(id))) ?? [];
    });
    const placed = sessions.find(({ project }) => project !== UNKNOWN_PROJECT);
    for (const session of sessions) if (placed && session.project === UNKNOWN_PROJECT) session.project = placed.project;
    return sessions;
  });
}

/** Nothing for a file that holds no conversation. */
export function describe(path: string, id: string, hasSideFolder = true): ClaudeSession | undefined {
  const { size, mtimeMs } = statSync(path);
  const head = readStart(path);
  if (!head.hasMessage) return undefined;
  const tail = readTail(path, size, TAIL_BYTES);
  const titles = new Map<string, string>();
  for (const [type, title] of mapRecords(linesWith(tail, '-title"'), titleIn))
    if (!titles.has(type)) titles.set(type, title);
  const named = (type: string): string | undefined => titles.get(type) ?? head.titles.get(type);
  const title =
    named('custom-title') ??
    (hasSideFolder ? titleBeside(path, id) : undefined) ??
    named('ai-title') ??
    named('summary');
  const project = projectOf(basename(dirname(path)), head.cwd, tail);
  const updatedAt = Math.round(mtimeMs);
  return { id, agent: 'claude', project, title: titleFrom(title ?? head.prompt ?? ''), updatedAt, bytes: size, path };
}

interface Start {
  hasMessage: boolean;
  cwd?: string;
  prompt?: string;
  titles: Map<string, string>;
}

function readStart(path: string): Start {
  const start: Start = { hasMessage: false, titles: new Map() };
  let records = 0;
  firstRecord(readHead(path), (record) => {
    const type = record.text('type');
    start.hasMessage ||= type === 'user' || type === 'assistant';
    start.cwd ||= record.text('cwd');
    if (start.prompt === undefined && isPrompt(record)) start.prompt = textOf(record.get('message')?.get('content'));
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
  if (firstCwd && folderName(firstCwd) === folder) return firstCwd;
  const later = [...mapRecords([tail], (record) => record.text('relocatedCwd') ?? record.text('cwd'))];
  return later.findLast((cwd) => folderName(cwd) === folder) || firstCwd || later[0] || UNKNOWN_PROJECT;
}

export function sessionFiles(host: Host, { id, path }: ClaudeSession): SessionFile[] {
  const folders = Object.entries(sessionFolders(host, id, path));
  const beside = folders.flatMap(([prefix, folder]) => filesAt(prefix, folder));
  return [
    fileAt(TRANSCRIPT, path),
    ...beside.filter(({ name }) => !basename(name).startsWith('.')),
    ...plans(host, path),
  ];
}

/** Plans are filed under the session's slug, which every record carries from the first plan on. */
function plans(host: Host, transcript: string): SessionFile[] {
  const folder = join(dataDir(host), PLANS);
  const stored = entriesOf(folder).filter((entry) => entry.isFile());
  if (stored.length === 0) return [];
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
  return stored
    .filter(({ name }) => slugs.has(name.replace(/(-agent-\w+)?\.md$/, '')))
    .map(({ name }) => fileAt(`${PLANS}${name}`, join(folder, name)));
}
