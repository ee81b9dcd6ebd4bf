import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { entriesOf, readText, realPath } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { type Host, typedPath } from '../../base/host.ts';
import type { Database } from '../../base/sqlite.ts';
import type { Row, RowChange } from '../../journal/changes.ts';
import { cleanPath, osOfPath } from '../../rewrite/index.ts';
import { Scan } from '../../session/stores/scan.ts';
import { columnsOf, readDatabase } from '../../session/stores/tables.ts';
import type { Catalog } from './catalog.ts';
import { flatten } from './flatten.ts';
import { dataDir, type Rollout, readConfig, USUAL_PROVIDER } from './layout.ts';
import { type Header, isSubagent, parentIn, readOpening, readStart } from './rollout.ts';

// Rollouts are the record. The index decides what Codex lists, and the projection what it shows.

const INDEX_VERSION = 5;
const PROJECTION_VERSION = 1;

export interface Databases {
  index: string;
  projection: string;
}

export function databasesOf(host: Host): Databases {
  const root = dataDir(host);
  const configured = readConfig(root).sqlite_home;
  const folder =
    typeof configured === 'string' && !host.store?.root
      ? typedPath(host, configured, root)
      : resolve(host.cwd, (!host.store?.root && host.env.CODEX_SQLITE_HOME?.trim()) || root);
  return {
    index: join(folder, `state_${INDEX_VERSION}.sqlite`),
    projection: join(folder, `thread_history_${PROJECTION_VERSION}.sqlite`),
  };
}

/** Returns undefined if Codex has not made the database yet. */
export function readIfMade<T>(path: string, read: (database: Database) => T): T | undefined {
  return existsSync(path) ? readDatabase(path, read) : undefined;
}

/** Empty if there is no such table. Codex adds columns from version to version. */
export function columnNames(database: Database, table: string): Set<string> {
  return new Set(columnsOf(database, '', table).names);
}

const REQUIRED_COLUMNS =
  'id rollout_path created_at updated_at source model_provider cwd title sandbox_policy approval_mode';

/** What the receiver's index has. */
export interface Schema {
  threads: Set<string>;
  hasEdges: boolean;
  /** While it is `pending`, Codex indexes all rollouts when it next starts. */
  scanStatus?: string;
}

/** Refuses an index that baton could not change safely. Returns undefined if there is none yet. */
export function requireKnownIndex(index: string): Schema | undefined {
  const refuse = (path: string, reason: string): never => {
    throw new BatonError(`Codex's index ${path} ${reason}, so baton will not change it. A newer baton may.`);
  };
  const folder = join(index, '..');
  for (const { name } of entriesOf(folder)) {
    const [, kind, version] = /^(state|thread_history)_(\d+)\.sqlite$/.exec(name) ?? [];
    if (Number(version) > (kind === 'state' ? INDEX_VERSION : PROJECTION_VERSION))
      refuse(join(folder, name), 'is of a newer kind');
  }
  return readIfMade(index, (database) => {
    const required = REQUIRED_COLUMNS.split(' ');
    const columns = columnsOf(database, index, 'threads');
    const missing = required.find((name) => !columns.names.includes(name));
    if (missing) refuse(index, `has no column threads.${missing}`);
    const added = columns.required.find((name) => !required.includes(name));
    if (added) refuse(index, `requires the column threads.${added}`);
    const has = (table: string): boolean => columnNames(database, table).size > 0;
    const scan = has('backfill_state') ? database.prepare('SELECT status FROM backfill_state').get() : undefined;
    return { threads: new Set(columns.names), hasEdges: has('thread_spawn_edges'), scanStatus: scan?.status };
  });
}

export interface ThreadRow {
  id: string;
  rollout_path: string;
  cwd: string;
  source: string;
  model_provider: string;
  /** The start of the first prompt. */
  preview: string;
  name: string | null;
}

export function readThreadRows(index: string): Map<string, ThreadRow> | undefined {
  return readIfMade(index, (database) => {
    const columns = columnNames(database, 'threads');
    const prompt = ['preview', 'first_user_message', 'title'].find((name) => columns.has(name));
    const rows: ThreadRow[] = database
      .prepare(
        `SELECT id, rollout_path, cwd, source, model_provider, substr(${prompt}, 1, 2000) AS preview,
          ${columns.has('name') ? 'name' : 'NULL AS name'} FROM threads`,
      )
      .all();
    return new Map(rows.map((row) => [row.id, row]));
  });
}

const PROJECTION_TABLES = ['thread_items', 'thread_turns', 'thread_realtime_items', 'thread_history_projection_state'];

/** The deletions that make Codex project these rollouts afresh when it next opens them. */
export function forgetProjections({ projection }: Databases, rollouts: string[]): RowChange[] {
  const deletions = (database: Database, table: string): RowChange[] => {
    if (!columnNames(database, table).has('thread_id')) return [];
    const query = database.prepare(`SELECT 1 FROM ${table} WHERE thread_id = ? LIMIT 1`);
    return rollouts.flatMap((id) => (query.get(id) ? { op: 'delete', table, key: { thread_id: id } } : []));
  };
  return readIfMade(projection, (database) => PROJECTION_TABLES.flatMap((table) => deletions(database, table))) ?? [];
}

/** A Windows drive as WSL mounts it. */
export const WSL_DRIVE = /^\/mnt\/[a-z](\/|$)/i;

const isWsl = ({ os, env }: Host): boolean =>
  os === 'linux' && (env.WSL_DISTRO_NAME !== undefined || /microsoft/i.test(readText('/proc/version') ?? ''));

/** A directory as Codex's `normalize_cwd_for_state_db` spells it. The picker and `--last` match no other spelling. */
export function indexedDirectory(host: Host, path: string): string {
  const isWindows = osOfPath(path) === 'windows';
  const isHere = path !== '' && isWindows === (process.platform === 'win32');
  const real = (isHere && new Scan().read(path, () => realPath(path))) || path;
  if (isWindows) {
    const plain = cleanPath(real).replace(/^[a-z]:/, (drive) => drive.toUpperCase());
    return plain.startsWith('\\\\') ? `\\\\?\\UNC${plain.slice(1)}` : `\\\\?\\${plain}`;
  }
  return WSL_DRIVE.test(real) && isWsl(host) ? real.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : real;
}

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

export const SCAN_AGAIN: RowChange = {
  op: 'update',
  table: 'backfill_state',
  key: { id: 1 },
  values: { status: 'pending' },
};

/** For a thread whose rollout has changed. */
export function touchThread(id: string, updatedAt: number, more: Partial<Row>, schema: Schema): RowChange {
  return { op: 'update', table: 'threads', key: { id }, values: knownValues({ ...times(updatedAt), ...more }, schema) };
}

export function deleteThread(id: string, { hasEdges }: Schema): RowChange[] {
  const thread: RowChange = { op: 'delete', table: 'threads', key: { id } };
  return hasEdges ? [thread, { op: 'delete', table: 'thread_spawn_edges', key: { child_thread_id: id } }] : [thread];
}
