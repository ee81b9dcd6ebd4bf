import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { at, textAt } from '../../base/loose-json.ts';
import { editSettings, readSettings } from '../../base/settings/documents.ts';
import { loadZstd, type Zstd } from '../../bundle/zstd.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { editRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, Diagnosis, Problem, ProjectMove } from '../../session/adapter.ts';
import { editLog, editText, refile, removeFolder } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { faultIn } from './check.ts';
import { requireClosed } from './client.ts';
import { DamagedLogError, framesIn, packFrame, unpackFrame } from './frames.ts';
import { dataDir, type Generation, generationsIn, projectFolders, sessionFolder, sessionFolders } from './layout.ts';
import { type DshSession, folderOf, formatProblem, logs, moveEvent, readHeader } from './list.ts';

export async function move(project: ProjectMove, { host, stage, scan = new Scan() }: ChangeContext): Promise<Change[]> {
  const zstd = await loadZstd();
  const edits: Change[] = [];
  const moves: Change[] = [];
  const left = new Set<string>();
  const changed: Generation[] = [];
  for (const stored of logs.list(host, undefined, scan)) {
    const [moved, folder] = [movePath(stored.project, project.from, project.to), folderOf(stored)];
    if (!moved) continue;
    const edited = scan.read(stored.log.path, () =>
      generationsIn(folder).flatMap((log) => moveLog(log, project, stage, zstd)),
    );
    // DSH refuses a log whose header and folder disagree, so one that cannot be edited stays.
    if (!edited) continue;
    edits.push(...edited);
    changed.push(stored.log);
    const refiled = refile(folder, sessionFolder(host, moved, stored.id));
    moves.push(...refiled);
    if (refiled.length > 0) left.add(dirname(folder));
  }
  const emptied = [...left].map((path): Change => ({ kind: 'remove-folder', path }));
  const changes = [...edits, ...moves, ...emptied, ...moveWorkspaces(host, project, stage)];
  if (changes.length > 0) requireClosed(host, changed);
  return changes;
}

/** Frames that name no directory keep their bytes, and so does a torn one at the end. */
function moveLog({ path, isCompressed }: Generation, project: ProjectMove, stage: Stage, zstd: Zstd): Change[] {
  const edit = (event: Json): void => moveEvent(event, project);
  if (!isCompressed) return editLog(path, edit, stage);
  const before = stampOf(path);
  function* frames(): Generator<Buffer> {
    let start = 0;
    for (const frame of framesIn(path)) {
      const plain = unpackFrame(frame, path);
      const edited = editRecords(plain, edit);
      yield edited === plain ? frame : packFrame(edited, zstd);
      start += frame.length;
    }
    yield* readBatches(path, { start });
  }
  return before ? [{ kind: 'replace', path, staged: stage.write(frames()), before, mtimeMs: before.mtimeMs }] : [];
}

/** DSH does not start if two workspaces have one path, so one that is already at the destination stays alone there. */
function moveWorkspaces(host: Host, { from, to }: ProjectMove, stage: Stage): Change[] {
  const file = join(dataDir(host), 'storages', 'workspace.json');
  const workspaces = at(readSettings(file), 'tables', 'workspaces');
  const places = Object.entries(workspaces ?? {}).map(([id, entry]) => [id, textAt(entry, 'path') ?? '']);
  const edits = places.flatMap(([id, place]) => {
    const value = movePath(place, from, to);
    const isFree = value !== undefined && places.every(([, other]) => other !== value);
    return isFree ? { path: ['tables', 'workspaces', id, 'path'], value } : [];
  });
  return edits.length > 0 ? editText(file, (text) => editSettings(text, file, edits), stage) : [];
}

/** Whole folders, or an older generation would bring the session back. Images may be shared, so they stay. */
export function remove(session: DshSession, { host }: ChangeContext): Change[] {
  requireClosed(host, [session.log]);
  return [session, ...session.subagents].map(folderOf).flatMap(removeFolder);
}

/** DSH passes over none of these: each stops it from loading a session, or all of them. */
export function diagnose(host: Host): Diagnosis {
  const problems: Problem[] = [];
  // What cannot be read is named by the listing.
  const scan = new Scan();
  for (const folder of projectFolders(host)) {
    const loose = scan.entries(folder).filter((entry) => entry.isFile() && /\.jsonl(\.zstd)?$/.test(entry.name));
    for (const { name } of loose) {
      problems.push({ message: `${join(folder, name)} is in no session's folder, which DSH refuses. Move it away.` });
    }
  }
  const folders = sessionFolders(host);
  const generations = folders.flatMap(generationsIn);
  const plain = generations.find(({ isCompressed }) => !isCompressed);
  if (plain && generations.some(({ isCompressed }) => isCompressed)) {
    problems.push({ message: `${plain.path} is plain and other logs are compressed, so DSH rejects them all.` });
  }
  const seen = new Map<string, string>();
  for (const folder of folders) problems.push(...sessionProblems(host, folder, seen, scan));
  return { problems };
}

function sessionProblems(host: Host, folder: string, seen: Map<string, string>, scan: Scan): Problem[] {
  const [log] = generationsIn(folder);
  const stored = log && scan.readFile(log.path, () => readHeader(log));
  if (!log || scan.skipped.has(log.path)) return [];
  if (!stored) return [{ session: basename(folder), message: `${log.path} does not open with a header.` }];
  const { id: session, project } = stored;
  const [twin, expected] = [seen.get(session), sessionFolder(host, project, session)];
  seen.set(session, folder);
  if (twin) return [{ session, message: `It is in both ${twin} and ${folder}, which DSH refuses. Move one away.` }];
  if (folder !== expected) {
    const message = `Its header puts it in ${expected}, so DSH refuses it here.`;
    return [{ session, message, repair: () => refile(folder, expected) }];
  }
  const message = formatProblem(log) ?? contentProblem(log);
  return message ? [{ session, message }] : [];
}

function contentProblem(log: Generation): string | undefined {
  try {
    const fault = faultIn(log);
    return fault && `DSH refuses its log, now or after the next turn: ${fault}.`;
  } catch (error) {
    if (error instanceof DamagedLogError) return error.message;
    throw error;
  }
}
