import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { entriesOf, isFolder } from '../../base/disk.ts';
import { workTreeOf } from '../../base/git.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { isAbsolutePath, movePath, tailOf } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { editText } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { type Reader, reading } from './database.ts';
import { databasePath, dataDir, nativePath, storedPath } from './layout.ts';
import type { WithProduct } from './product.ts';
import { insertProject, type Place, Places } from './project.ts';

/** A stored path in its new place, if it moves. */
type Mover = (path: string) => string | undefined;

interface Checkout {
  projectId: string;
  path: string;
}

export function move(project: ProjectMove, { host, stage }: WithProduct<ChangeContext>): Change[] {
  const moved: Mover = (path) => {
    const target = movePath(path, project.from, project.to);
    return target && storedPath(target);
  };
  const changes = reading(host, (reader): Change[] => {
    const sessions = reader
      .query('SELECT id, project_id, directory, path FROM session')
      .all()
      .filter(({ directory }) => moved(directory));
    const checkouts = checkoutsIn(reader, sessions);
    const snapshots = moveSnapshots(join(dataDir(host), 'snapshot'), checkouts, project, stage);
    const places = new Places(host);
    const rows = [
      ...moveProjects(reader, moved),
      ...sessions.flatMap((session) => {
        const place = placeAfter(session, checkouts, project, places);
        // Undo deletes the files that a patch names unless it finds their snapshot.
        const keepsUndo = (place?.projectId ?? session.project_id) === session.project_id;
        const tracked = snapshots.moved.filter(({ projectId }) => keepsUndo && projectId === session.project_id);
        return [...moveSession(session, place, moved), ...movePatches(reader, session.id, tracked, moved)];
      }),
    ];
    if (rows.length > 0) reader.requireWritable();
    return [...snapshots.changes, ...changeRows(databasePath(host), rows, stage)];
  });
  return changes ?? [];
}

/** Every working tree that opencode is known to have used. */
function checkoutsIn(reader: Reader, sessions: { project_id: string; directory: string }[]): Checkout[] {
  const recorded: Checkout[] = reader
    .query(
      `SELECT id AS projectId, worktree AS path FROM project
       UNION SELECT project.id, value FROM project, json_each(sandboxes) WHERE json_valid(sandboxes)`,
    )
    .all();
  const found = sessions.flatMap(({ project_id, directory }) => {
    const path = workTreeOf(directory);
    return path ? { projectId: project_id, path } : [];
  });
  const all = [...recorded, ...found].map(({ projectId, path }) => ({ projectId, path: nativePath(path) }));
  return [...new Map(all.map((checkout) => [`${checkout.projectId} ${checkout.path}`, checkout])).values()];
}

/** Returns undefined if the session's repository moves with it, so that its project and its path in there stay. */
function placeAfter(session: Row, checkouts: Checkout[], { from, to }: ProjectMove, places: Places): Place | undefined {
  const directory = nativePath(String(session.directory));
  const target = movePath(directory, from, to) as string;
  if (isFolder(target) && !existsSync(directory)) return places.of(target);
  const isOwn = ({ projectId, path }: Checkout): boolean =>
    projectId === session.project_id && Boolean(tailOf(path, from) && tailOf(directory, path));
  if (checkouts.some(isOwn)) return undefined;
  let existing = target;
  while (!isFolder(existing) && dirname(existing) !== existing) existing = dirname(existing);
  return places.below(existing, tailOf(target, existing) ?? []);
}

function moveSession(session: Row, place: Place | undefined, moved: Mover): RowChange[] {
  const { id, project_id, directory, path } = session;
  const values: Row = { directory: moved(String(directory)) ?? directory };
  if (place) Object.assign(values, { project_id: place.projectId, path: path === null ? null : place.path });
  const update: RowChange = { op: 'update', table: 'session', key: { id }, values, before: { directory } };
  return place && place.projectId !== project_id ? [insertProject(place, Date.now()), update] : [update];
}

function* moveProjects(reader: Reader, moved: Mover): Generator<RowChange> {
  const projects = reader.query('SELECT id, worktree, sandboxes FROM project WHERE json_valid(sandboxes)').all();
  for (const { id, ...before } of projects) {
    const old: string[] = JSON.parse(before.sandboxes);
    if (![before.worktree, ...old].some(moved)) continue;
    const worktree = moved(before.worktree) ?? before.worktree;
    // Once opencode has run in the new place, it has that down as a second checkout.
    const sandboxes = [...new Set(old.map((path) => moved(path) ?? path))].filter((path) => path !== worktree);
    yield { op: 'update', table: 'project', key: { id }, values: { worktree, sandboxes: JSON.stringify(sandboxes) } };
  }
  const known = reader.has('project_directory') ? reader.query('SELECT * FROM project_directory').all() : [];
  for (const row of known) {
    const directory = moved(row.directory);
    if (!directory) continue;
    const target = { table: 'project_directory', key: { project_id: row.project_id, directory: row.directory } };
    const isThere = known.some((other) => other.project_id === row.project_id && other.directory === directory);
    yield isThere ? { op: 'delete', ...target } : { op: 'update', ...target, values: { directory } };
  }
  const workspaces = 'SELECT id, directory FROM workspace WHERE directory IS NOT NULL';
  for (const row of reader.has('workspace') ? reader.query(workspaces).all() : []) {
    const directory = moved(row.directory);
    if (directory) yield { op: 'update', table: 'workspace', key: { id: row.id }, values: { directory } };
  }
}

function movePatches(reader: Reader, session: string, tracked: Checkout[], moved: Mover): RowChange[] {
  if (tracked.length === 0) return [];
  const patches = reader.query(
    `SELECT id, data FROM part WHERE session_id = ? AND data GLOB '*"patch"*' AND json_valid(data)
     AND data ->> 'type' = 'patch' AND json_type(data, '$.files') = 'array'`,
  );
  const moveFile = (file: string): string => (tracked.some(({ path }) => tailOf(file, path)) && moved(file)) || file;
  return patches.all(session).map(({ id, data }) => {
    const patch = JSON.parse(data);
    const values = { data: JSON.stringify({ ...patch, files: patch.files.map(moveFile) }) };
    return { op: 'update', table: 'part', key: { id }, values, before: { data } };
  });
}

/** A snapshot is a git directory that is named after its working tree and borrows the repository's objects. */
function moveSnapshots(
  root: string,
  checkouts: Checkout[],
  { from, to }: ProjectMove,
  stage: Stage,
): { changes: Change[]; moved: Checkout[] } {
  const folders = entriesOf(root).flatMap(({ name }) =>
    entriesOf(join(root, name)).map((snapshot) => join(root, name, snapshot.name)),
  );
  const borrow = (line: string): string => (isAbsolutePath(line) && movePath(line, from, to)) || line;
  const changes = folders.flatMap((folder) =>
    editText(join(folder, 'objects', 'info', 'alternates'), (text) => text.replace(/.+/g, borrow), stage),
  );
  const moved = checkouts.filter(({ projectId, path }) => {
    const target = movePath(path, from, to);
    if (!target) return false;
    const [old, next] = [path, target].map((worktree) => join(root, projectId, hash('sha1', worktree)));
    if (!folders.includes(old) || existsSync(next)) return false;
    const repoint = (text: string): string =>
      text.replace(/(?<=^\s*worktree = ).*/m, () => gitValue(storedPath(target)));
    changes.push(...editText(join(old, 'config'), repoint, stage), { kind: 'move', from: old, to: next });
    return true;
  });
  return { changes, moved };
}

/** As git itself writes a value in a config file. */
function gitValue(text: string): string {
  const escaped = text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
  return /[#;]| $/.test(text) ? `"${escaped}"` : escaped;
}
