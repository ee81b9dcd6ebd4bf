import { join } from 'node:path';
import type { Database } from '../../base/sqlite.ts';
import type { Change, RowChange } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { editRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { moveFields, moveList } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import type { BatchEdit } from '../../session/unmasking.ts';
import { Catalog } from './catalog.ts';
import { columnNames, databasesOf, requireKnownIndex, WSL_DRIVE } from './database.ts';
import { editThreads, rowUpdate } from './edit.ts';
import { CONFIG, isStored, type Rollout } from './layout.ts';
import { kindOf } from './records.ts';

export async function move(project: ProjectMove, context: ChangeContext): Promise<Change[]> {
  const { host, stage, scan } = context;
  const catalog = Catalog.withIndex(host, scan);
  const isInside = (cwd = ''): boolean => movePath(cwd, project.from, project.to) !== undefined;
  const isMoving = ([id, rollouts]: [string, Rollout[]]): unknown =>
    movedInIndex(catalog, catalog.rows?.get(id)?.cwd ?? '', project) ||
    rollouts.some((each) => isInside(catalog.header(each)?.cwd));
  const moving = new Set([...catalog.threads].filter(isMoving).map(([id]) => id));
  if (moving.size > 0) requireKnownIndex(databasesOf(host).index);

  const edit: BatchEdit = (batch) => editRecords(batch, (record) => moveRecord(record, kindOf(record), project));
  const editOf = (thread: string): BatchEdit | undefined => (moving.has(thread) ? edit : undefined);
  const changes = await editThreads(catalog, editOf, context, {
    index: (database) => [...moveThreads(database, catalog, moving, project), ...moveProjectRoots(database, project)],
  });
  return [...changes, ...moveSettingKeys(join(catalog.root, CONFIG), ['projects'], project, stage)];
}

/** `world_state` stays. It records what the model was told, so Codex notices the new directory and says so. */
function moveRecord(record: Json, kind: string, project: ProjectMove): void {
  const payload = record.get('payload');
  if (kind === 'session_meta' || kind === 'turn_context') moveSettings(payload, project);
  else if (kind === 'thread_settings_applied') moveSettings(payload?.get('thread_settings'), project);
}

function moveSettings(settings: Json | undefined, project: ProjectMove): void {
  moveFields(settings, ['cwd'], project);
  for (const key of ['runtime_workspace_roots', 'workspace_roots']) moveList(settings, key, project);
  for (const key of ['sandbox_policy', 'file_system_sandbox_policy', 'permission_profile']) {
    movePolicy(settings?.get(key), project);
  }
}

function movePolicy(policy: Json | undefined, project: ProjectMove): void {
  moveList(policy, 'writable_roots', project);
  const entries = (policy?.get('file_system') ?? policy)?.get('entries');
  for (const entry of entries?.items() ?? []) moveFields(entry.get('path'), ['path', 'pattern'], project);
}

/** The index has its own spelling of a directory, though an older row may have the plain one. */
function movedInIndex({ indexed }: Catalog, cwd: string, { from, to }: ProjectMove): string | undefined {
  const moved = movePath(cwd, from, to) ?? (WSL_DRIVE.test(cwd) ? movePath(cwd, indexed(from), to) : undefined);
  return moved && indexed(moved);
}

function moveThreads(
  database: Database,
  catalog: Catalog,
  moving: ReadonlySet<string>,
  project: ProjectMove,
): RowChange[] {
  return [...moving].flatMap((id) => {
    const row = database.prepare('SELECT cwd, sandbox_policy, rollout_path FROM threads WHERE id = ?').get(id);
    if (!row) return [];
    const own = catalog.header(catalog.live(id) as Rollout)?.cwd;
    const spelled = own?.toLowerCase() === row.cwd.toLowerCase() ? own : row.cwd;
    // An index that was copied from another machine points into that machine's home.
    return rowUpdate('threads', { id }, row, {
      cwd: movedInIndex(catalog, spelled, project) ?? movedInIndex(catalog, row.cwd, project) ?? row.cwd,
      sandbox_policy: editRecords(Buffer.from(row.sandbox_policy), (policy) => movePolicy(policy, project)).toString(),
      rollout_path: isStored(row.rollout_path) ? row.rollout_path : (catalog.live(id)?.path ?? row.rollout_path),
    });
  });
}

function moveProjectRoots(database: Database, { from, to }: ProjectMove): RowChange[] {
  if (!columnNames(database, 'project_roots').has('path')) return [];
  const roots = database.prepare('SELECT project_id, position, path FROM project_roots').all();
  return roots.flatMap(({ path, ...key }) =>
    rowUpdate('project_roots', key, { path }, { path: movePath(path, from, to) ?? path }),
  );
}
