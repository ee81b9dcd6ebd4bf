import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { filesBelow } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { editSettings, isSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { editRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { editLog, moveFields, refile, removeFiles } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { requireClosed } from './client.ts';
import { framesIn, packFrame, unpackFrame } from './frames.ts';
import { dataDir, type Generation, generationsIn, projectFolders, sessionFolder } from './layout.ts';
import { type DshSession, folderOf, storedIn } from './list.ts';

export function move(project: ProjectMove, { host, stage, scan = new Scan() }: ChangeContext): Change[] {
  const [edits, moves, left]: [Change[], Change[], Set<string>] = [[], [], new Set()];
  const logs: Generation[] = [];
  for (const stored of projectFolders(host, scan).flatMap((folder) => storedIn(folder, scan))) {
    const [moved, folder] = [movePath(stored.project, project.from, project.to), folderOf(stored)];
    if (!moved) continue;
    const edited = scan.read(stored.log.path, () =>
      generationsIn(folder).flatMap((log) => moveLog(log, project, stage)),
    );
    // DSH refuses a log whose header and folder disagree, so one that cannot be edited stays.
    if (!edited) continue;
    edits.push(...edited);
    logs.push(stored.log);
    const refiled = refile(folder, sessionFolder(host, moved, stored.id));
    moves.push(...refiled);
    if (refiled.length > 0) left.add(dirname(folder));
  }
  const emptied = [...left].map((path): Change => ({ kind: 'remove-folder', path }));
  const changes = [...edits, ...moves, ...emptied, ...moveWorkspaces(host, project, stage)];
  if (changes.length > 0) requireClosed(host, logs);
  return changes;
}

/** Frames that name no directory keep their bytes, and so does a torn one at the end. */
function moveLog({ path, isCompressed }: Generation, project: ProjectMove, stage: Stage): Change[] {
  const edit = (event: Json): void => {
    const type = event.text('type');
    if (type === 'session') moveFields(event, ['cwd'], project);
    if (type === 'working-directory/change') moveFields(event.get('data'), ['cwd'], project);
  };
  if (!isCompressed) return editLog(path, edit, stage);
  const before = stampOf(path);
  function* frames(): Generator<Buffer> {
    let start = 0;
    for (const frame of framesIn(path)) {
      const plain = unpackFrame(frame, path);
      const edited = editRecords(plain, edit);
      yield edited === plain ? frame : packFrame(edited);
      start += frame.length;
    }
    yield* readBatches(path, { start });
  }
  return before ? [{ kind: 'replace', path, staged: stage.write(frames()), before, mtimeMs: before.mtimeMs }] : [];
}

/** DSH does not start if two workspaces have one path, so one that is already at the destination stays alone there. */
function moveWorkspaces(host: Host, { from, to }: ProjectMove, stage: Stage): Change[] {
  const file = join(dataDir(host), 'storages', 'workspace.json');
  const [before, tables] = [stampOf(file), readSettings(file)?.tables];
  if (!before || !isSettings(tables) || !isSettings(tables.workspaces)) return [];
  const places = Object.entries(tables.workspaces).map(([id, entry]) => [id, String(isSettings(entry) && entry.path)]);
  const edits = places.flatMap(([id, place]) => {
    const value = movePath(place, from, to);
    const isFree = value !== undefined && places.every(([, other]) => other !== value);
    return isFree ? { path: ['tables', 'workspaces', id, 'path'], value } : [];
  });
  if (edits.length === 0) return [];
  return [
    { kind: 'replace', path: file, staged: stage.write(editSettings(readFileSync(file, 'utf8'), file, edits)), before },
  ];
}

/** Whole folders, or an older generation would bring the session back. Images may be shared, so they stay. */
export function remove(session: DshSession, { host }: ChangeContext): Change[] {
  requireClosed(host, [session.log]);
  return [session, ...session.subagents]
    .map(folderOf)
    .flatMap((path): Change[] => [
      ...removeFiles(filesBelow(path).map((name) => join(path, name))),
      { kind: 'remove-folder', path },
    ]);
}
