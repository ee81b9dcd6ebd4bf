import { basename, dirname, join } from 'node:path';
import { entriesOf, filesBelow } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { movePath } from '../../rewrite/index.ts';
import { foldName } from '../../rewrite/paths.ts';
import { type ChangeContext, type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { editLog, mergeInto, moveFields, refile, withParents } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { visitedProjects } from './extras.ts';
import { type ClaudeSession, dataDir, folderName, globalConfig, projectFolder, projectsDir } from './layout.ts';
import { listSessions } from './list.ts';

/** What becomes of one history folder. */
interface Refiling {
  /** Where all that belongs to no session goes. */
  to: string;
  /** The folder of each session that leaves, by id. */
  sessions: Map<string, string>;
}

export function move(project: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const moved = (path: string): string | undefined => movePath(path, project.from, project.to);
  const sessions = listSessions(host, () => true);
  const visited = visitedProjects(host);
  const folders = new Map<string, Refiling>();
  const shared = new Set(visited.flatMap((path) => (moved(path) ? [] : projectFolder(host, path))));

  for (const session of sessions) {
    const [folder, place] = [dirname(session.path), moved(session.project)];
    if (place === undefined) {
      if (session.project !== UNKNOWN_PROJECT) shared.add(folder);
      continue;
    }
    const to = newFolderOf(host, session, place);
    const refiling = folders.get(folder) ?? { to, sessions: new Map() };
    folders.set(folder, refiling);
    refiling.sessions.set(session.id, to);
  }
  // Memory is filed under a repository's root, in which no session need have started.
  for (const path of withParents([project.from, ...visited, ...sessions.map((each) => each.project)], project.from)) {
    const folder = projectFolder(host, path);
    if (folders.has(folder) || (shared.has(folder) && !visited.includes(path))) continue;
    folders.set(folder, { to: projectFolder(host, moved(path) ?? path), sessions: new Map() });
  }

  const changes: Change[][] = [];
  const left = new Set<string>();
  function leave(folder: string): void {
    const refiling = folders.get(folder);
    if (!refiling) return;
    folders.delete(folder);
    // When `app` becomes `app-web`, it takes the folder that `app/web` has had.
    leave(refiling.to);
    changes.push(moveFolder(folder, refiling, { isShared: shared.has(folder), left, project, stage }));
  }
  for (const folder of folders.keys()) leave(folder);

  const history = join(dataDir(host), 'history.jsonl');
  return [
    ...changes.flat(),
    ...editLog(history, (record) => moveFields(record, ['project'], project), stage, { shared: true }),
    ...moveSettingKeys(
      globalConfig(host),
      ['projects'],
      project,
      stage,
      ([top, , key]) => top === 'githubRepoPaths' || (top === 'projects' && key === 'activeWorktreeSession'),
    ),
  ];
}

interface FolderContext {
  /** Another project has the same folder, which then gives up only the sessions that move. */
  isShared: boolean;
  /** Entries that earlier changes take away. This folder's are added. */
  left: Set<string>;
  project: ProjectMove;
  stage: Stage;
}

function moveFolder(
  folder: string,
  { to, sessions }: Refiling,
  { isShared, left, project, stage }: FolderContext,
): Change[] {
  const names = entriesOf(folder).flatMap(({ name }) =>
    !isShared || sessions.has(basename(name, '.jsonl')) ? name : [],
  );
  const edits = names
    .flatMap((name) => logsAt(join(folder, name)))
    .flatMap((log) => editLog(log, (record) => moveRecord(record, project), stage));
  const moves = names.flatMap((name): Change[] => {
    const id = basename(name, '.jsonl');
    const [from, place] = [join(folder, name), join(sessions.get(id) ?? to, name)];
    if (from === place) return [];
    left.add(from);
    if (left.has(place)) return [{ kind: 'move', from, to: place }];
    // An edited log is no longer the same as its twin at the destination.
    return sessions.has(id) || id !== name ? refile(from, place) : mergeInto(from, place);
  });
  if (folder === to) return [...edits, ...moves];
  if (isShared) return [...edits, ...moves, ...copyMemory(folder, to, stage)];
  return names.length > 0 ? [...edits, ...moves, { kind: 'remove-folder', path: folder }] : [];
}

/** Refuses a session whose present folder the naming rule does not give, since the new name would be a guess. */
function newFolderOf(host: Host, { id, project, path }: ClaudeSession, place: string): string {
  const folder = dirname(path);
  if (folder === projectFolder(host, project)) return projectFolder(host, place);
  const spellings = [project, project.normalize('NFC'), project.normalize('NFD'), place];
  if (spellings.some((each) => foldName(folderName(each), host.os) === foldName(basename(folder), host.os))) {
    return join(projectsDir(host), folderName(place));
  }
  throw new BatonError(
    `Claude Code files session ${id} of ${project} under ${basename(folder)}, which baton's naming rule does not ` +
      'reproduce, so it cannot tell where the session should go. Nothing was changed. Run "baton doctor".',
  );
}

function logsAt(path: string): string[] {
  return [path, ...filesBelow(path).map((name) => join(path, name))].filter((file) => file.endsWith('.jsonl'));
}

/** Projects that share a folder have shared its memory, so both keep it. */
function copyMemory(from: string, to: string, stage: Stage): Change[] {
  return filesBelow(join(from, 'memory')).flatMap((name): Change[] => {
    const [source, path] = [from, to].map((folder) => join(folder, 'memory', name));
    if (stampOf(path)) return [];
    return [{ kind: 'create', path, staged: stage.write(readBatches(source)), mtimeMs: stampOf(source)?.mtimeMs }];
  });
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
