import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { untilChanged } from '../../base/caches.ts';
import { groupBy } from '../../base/collections.ts';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord, forEachRecord } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ProjectMove, type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, readHead, readTail } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { moveFields } from '../../session/stores/moving.ts';
import type { Filed } from '../../session/stores/refiling.ts';
import { Scan } from '../../session/stores/scan.ts';
import { describe, isWarmUp, TAIL_BYTES, titleFileOf } from './describe.ts';
import { type ClaudeSession, dataDir, PLANS, projectFolder, projectsDir } from './layout.ts';

export const logs = new LogStore<ClaudeSession>({
  folders: (host, scan) => scan.folders(projectsDir(host)),
  logs: ['*.jsonl'],
  describer: (_host, wanted) => (path, id) => (isUuid(id) && wanted(id) ? describe(path, id) : undefined),
  describedBy: ({ path }) => [titleFileOf(path)],
  sideFiles: (host, { id, path }) => ({
    'tasks/': join(dataDir(host), 'tasks', id),
    'checkpoints/': join(dataDir(host), 'file-history', id),
    '': join(dirname(path), id),
    ...oldSubagentLogs(id, path),
  }),
  placeFor: (host, _session, name) => (name.startsWith(PLANS) ? join(dataDir(host), name) : undefined),
  known: /^(memory|sessions-index\.json|bridge-pointer\.json)$/,
  opensLog: (record) => isWarmUp(record) || (record.get('type') !== undefined && record.value('isSidechain') !== true),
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

const ownersIn = untilChanged(readOwners);

/**
 * Claude Code 2.0 kept a subagent's log beside the sessions, and only its records say whose it is. Returns the paths of
 * a session's, by the names under which later versions keep them.
 */
function oldSubagentLogs(id: string, transcript: string): Record<string, string> {
  const folder = dirname(transcript);
  const names = (ownersIn(folder).get(id) ?? []).filter((name) => !existsSync(join(folder, id, 'subagents', name)));
  return Object.fromEntries(names.map((name) => [`subagents/${name}`, join(folder, name)]));
}

function readOwners(folder: string): Map<string, string[]> {
  const scan = new Scan();
  const bySession = new Map<string, string[]>();
  for (const { name } of scan.entries(folder)) {
    if (!/^agent-[\w-]+\.jsonl$/.test(name)) continue;
    const path = join(folder, name);
    const owner = scan.readFile(path, () => firstRecord(readHead(path), (record) => record.text('sessionId')));
    if (owner) bySession.set(owner, [...(bySession.get(owner) ?? []), name]);
  }
  return bySession;
}
