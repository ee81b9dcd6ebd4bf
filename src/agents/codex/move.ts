import { join } from 'node:path';
import type { Database } from '../../base/sqlite.ts';
import { loadZstd, type Zstd } from '../../bundle/zstd.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { editRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { moveFields, moveList } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { changeRows } from '../../session/stores/tables.ts';
import type { BatchEdit } from '../../session/unmasking.ts';
import { Catalog } from './catalog.ts';
import { columnsOf, databasesOf, reading, requireKnownIndex } from './database.ts';
import { WSL_DRIVE } from './directory.ts';
import { CONFIG, isCompressed, isStored, type Rollout } from './layout.ts';
import { Offsets } from './offsets.ts';
import { kindOf } from './records.ts';
import { readRollout } from './rollout.ts';

export async function move(project: ProjectMove, { host, stage, scan }: ChangeContext): Promise<Change[]> {
  const databases = databasesOf(host);
  const catalog = Catalog.whole(host, scan);
  const isInside = (cwd = ''): boolean => movePath(cwd, project.from, project.to) !== undefined;
  const moving = new Set<string>();
  for (const [id, rollouts] of catalog.threads) {
    if (
      movedInIndex(catalog, catalog.rows?.get(id)?.cwd ?? '', project) ||
      rollouts.some((each) => isInside(catalog.header(each)?.cwd))
    )
      moving.add(id);
  }
  if (moving.size > 0) requireKnownIndex(databases.index);

  const edit: BatchEdit = (batch) => editRecords(batch, (record) => moveRecord(record, kindOf(record), project));
  const { changes, shifted } = editRollouts(
    catalog,
    (thread) => (moving.has(thread) ? edit : undefined),
    stage,
    await loadZstd(),
  );
  const indexRows = reading(databases.index, (database) => [
    ...moveThreads(database, catalog, moving, project),
    ...moveProjectRoots(database, project),
  ]);
  const projectionRows = reading(databases.projection, (database) => shiftProjection(database, shifted));
  return [
    ...changes,
    ...changeRows(databases.index, indexRows ?? [], stage),
    ...changeRows(databases.projection, projectionRows ?? [], stage),
    ...moveSettingKeys(join(catalog.root, CONFIG), ['projects'], project, stage),
  ];
}

/** A fork holds a byte offset into its parent, and may be in another project. So parents go first, and forks follow. */
export function editRollouts(
  catalog: Catalog,
  editOf: (thread: string) => BatchEdit | undefined,
  stage: Stage,
  zstd: Zstd,
): { changes: Change[]; shifted: Map<string, Offsets> } {
  const changes: Change[] = [];
  const shifted = new Map<string, Offsets>();
  const visited = new Set<string>();

  function visit(rollout: Rollout): void {
    if (visited.has(rollout.id)) return;
    visited.add(rollout.id);
    const base = catalog.header(rollout)?.base;
    const parent = base && catalog.rollouts.get(base.rollout);
    if (parent) visit(parent);
    const endOffset = base && (shifted.get(base.rollout)?.after(base.endOffset) ?? base.endOffset);
    const edit = editOf(rollout.thread);
    const { path } = rollout;
    const before = edit || endOffset !== base?.endOffset ? catalog.scan.read(path, () => stampOf(path)) : undefined;
    if (!before) return;

    const offsets = new Offsets();
    function* batches(): Generator<Buffer> {
      for (const batch of readRollout(path)) {
        const own = edit?.(batch) ?? batch;
        const edited =
          endOffset === base?.endOffset
            ? own
            : editRecords(own, (record) => {
                if (kindOf(record) === 'session_meta')
                  record.get('payload')?.get('history_base')?.set('end_byte_offset', endOffset);
              });
        offsets.add(batch, edited);
        yield isCompressed(path) ? zstd.compress(edited) : edited;
      }
    }
    const staged = catalog.scan.readFile(path, () => stage.write(batches()));
    if (!staged || !offsets.isEdited) return;
    shifted.set(rollout.id, offsets);
    changes.push({ kind: 'replace', path, staged, before, mtimeMs: before.mtimeMs });
  }

  for (const rollout of catalog.rollouts.values()) visit(rollout);
  return { changes, shifted };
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

/** An update of the columns whose value would change, if any would. */
export function update(table: string, key: Row, before: Row, after: Row): RowChange[] {
  const changed = Object.keys(after).filter((name) => after[name] !== before[name]);
  const only = (row: Row): Row => Object.fromEntries(changed.map((name) => [name, row[name]]));
  return changed.length > 0 ? [{ op: 'update', table, key, values: only(after), before: only(before) }] : [];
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
    return update('threads', { id }, row, {
      cwd: movedInIndex(catalog, spelled, project) ?? movedInIndex(catalog, row.cwd, project) ?? row.cwd,
      sandbox_policy: editRecords(Buffer.from(row.sandbox_policy), (policy) => movePolicy(policy, project)).toString(),
      rollout_path: isStored(row.rollout_path) ? row.rollout_path : (catalog.live(id)?.path ?? row.rollout_path),
    });
  });
}

function moveProjectRoots(database: Database, { from, to }: ProjectMove): RowChange[] {
  if (!columnsOf(database, 'project_roots').has('path')) return [];
  const roots = database.prepare('SELECT project_id, position, path FROM project_roots').all();
  return roots.flatMap(({ path, ...key }) =>
    update('project_roots', key, { path }, { path: movePath(path, from, to) ?? path }),
  );
}

/** Deleting the projection instead would blank the turns that forks and reverts inherit. */
export function shiftProjection(database: Database, shifted: ReadonlyMap<string, Offsets>): RowChange[] {
  const tables = { thread_history_projection_state: ['thread_id'], thread_turns: ['thread_id', 'turn_id'] };
  return Object.entries(tables).flatMap(([table, keys]) => {
    const columns = [...columnsOf(database, table)].filter((name) => /^\w+_byte_offset$/.test(name));
    if (columns.length === 0) return [];
    const query = database.prepare(`SELECT ${[...keys, ...columns]} FROM ${table} WHERE thread_id = ?`);
    return [...shifted].flatMap(([id, offsets]) =>
      query.all(id).flatMap((row) => {
        const key = Object.fromEntries(keys.map((name) => [name, row[name]]));
        const after = columns.map((name) => [name, row[name] === null ? null : offsets.after(row[name])]);
        return update(table, key, row, Object.fromEntries(after));
      }),
    );
  });
}
