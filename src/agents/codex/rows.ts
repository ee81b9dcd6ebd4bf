import type { Row, RowChange } from '../../journal/changes.ts';
import type { Catalog } from './catalog.ts';
import type { Schema } from './database.ts';
import { flatten } from './flatten.ts';
import type { Rollout } from './layout.ts';
import { USUAL_PROVIDER } from './layout.ts';
import { type Header, isSubagent, parentIn, readOpening, readStart } from './rollout.ts';

/** What Codex itself records for a thread that has stored no settings. */
const READ_ONLY = JSON.stringify({
  type: 'managed',
  file_system: {
    type: 'restricted',
    entries: [{ path: { type: 'special', value: { kind: 'root' } }, access: 'read' }],
  },
  network: 'restricted',
});

export interface Indexed {
  header: Header;
  path: string;
  prompt: string;
  name?: string;
  model?: string;
  isArchived: boolean;
  updatedAt: number;
}

const seconds = (milliseconds: number): number => Math.floor(milliseconds / 1000);

function knownValues(values: Partial<Row>, { threads }: Schema): Row {
  return Object.fromEntries(
    Object.entries(values).filter(([name, value]) => threads.has(name) && value !== undefined),
  ) as Row;
}

function times(updatedAt: number): Row {
  const updated = seconds(updatedAt);
  return { updated_at: updated, updated_at_ms: updatedAt, recency_at: updated, recency_at_ms: updatedAt };
}

/** Without its row a thread is invisible wherever the index has another. */
export function insertThread(
  { header, path, prompt, name, model, isArchived, updatedAt }: Indexed,
  schema: Schema,
): RowChange[] {
  const { id, source, git, createdAt = updatedAt } = header;
  const parent = parentIn(source);
  const values = {
    rollout_path: path,
    created_at: seconds(createdAt),
    created_at_ms: createdAt,
    ...times(updatedAt),
    source,
    thread_source: isSubagent(source) ? 'subagent' : undefined,
    model_provider: header.provider ?? USUAL_PROVIDER,
    cwd: header.cwd,
    title: prompt,
    first_user_message: prompt,
    // An empty one hides the thread.
    preview: prompt || name || '(no text)',
    name,
    model,
    sandbox_policy: READ_ONLY,
    approval_mode: 'on-request',
    history_mode: header.isPaginated ? 'paginated' : 'legacy',
    cli_version: header.version,
    archived: Number(isArchived),
    archived_at: isArchived ? seconds(updatedAt) : undefined,
    git_sha: git.sha,
    git_branch: git.branch,
    git_origin_url: git.remote,
  };
  const dependants = [{ table: 'thread_read_receipts', column: 'thread_id', undo: 'delete' as const }];
  const thread: RowChange = {
    op: 'insert',
    table: 'threads',
    key: { id },
    values: knownValues(values, schema),
    dependants,
  };
  if (!parent || !schema.hasEdges) return [thread];
  const edge = { parent_thread_id: parent, status: 'open' };
  return [
    thread,
    { op: 'insert', table: 'thread_spawn_edges', key: { child_thread_id: id }, values: edge, ifAbsent: true },
  ];
}

/** For a rollout that is in the home already. */
export function indexStored(
  catalog: Catalog,
  rollout: Rollout,
  header: Header,
  updatedAt: number,
  schema: Schema,
): RowChange[] {
  const { prompt = '' } = readOpening(flatten(catalog, rollout, readStart));
  const [name, isArchived] = [catalog.name(rollout.thread), catalog.isArchived(rollout)];
  const own = { ...header, id: rollout.thread, cwd: catalog.indexed(header.cwd) };
  return insertThread({ header: own, path: catalog.presentPath(rollout), prompt, name, isArchived, updatedAt }, schema);
}

/** For a thread whose rollout has changed. */
export function touchThread(id: string, updatedAt: number, more: Partial<Row>, schema: Schema): RowChange {
  return { op: 'update', table: 'threads', key: { id }, values: knownValues({ ...times(updatedAt), ...more }, schema) };
}

export function deleteThread(id: string, { hasEdges }: Schema): RowChange[] {
  const thread: RowChange = { op: 'delete', table: 'threads', key: { id } };
  return hasEdges ? [thread, { op: 'delete', table: 'thread_spawn_edges', key: { child_thread_id: id } }] : [thread];
}
