import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { configuredPath } from '../../base/places.ts';
import { type Database, openDatabase } from '../../base/sqlite.ts';
import type { RowChange } from '../../journal/changes.ts';
import { readConfig } from './config.ts';
import { dataDir } from './layout.ts';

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
      ? configuredPath(host, configured, root)
      : resolve(host.cwd, (!host.store?.root && host.env.CODEX_SQLITE_HOME?.trim()) || root);
  return {
    index: join(folder, `state_${INDEX_VERSION}.sqlite`),
    projection: join(folder, `thread_history_${PROJECTION_VERSION}.sqlite`),
  };
}

/** Nothing if Codex has not made the database yet. */
export function reading<T>(path: string, read: (database: Database) => T): T | undefined {
  if (!existsSync(path)) return undefined;
  const database = openDatabase(path, { readOnly: true });
  try {
    return read(database);
  } finally {
    database.close();
  }
}

interface Column {
  name: string;
  notnull: number;
  dflt_value: unknown;
}

const describeTable = (database: Database, table: string): Column[] =>
  database.prepare(`PRAGMA table_info(${table})`).all();

/** None if there is no such table. Codex adds columns from version to version. */
export function columnsOf(database: Database, table: string): Set<string> {
  return new Set(describeTable(database, table).map(({ name }) => name));
}

const REQUIRED_COLUMNS =
  'id rollout_path created_at updated_at source model_provider cwd title sandbox_policy approval_mode';

/** What the receiver's index has. */
export interface Schema {
  threads: Set<string>;
  hasEdges: boolean;
}

/** Refuses an index that baton could not change safely. Nothing if there is none yet. */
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
  return reading(index, (database) => {
    const required = REQUIRED_COLUMNS.split(' ');
    const columns = describeTable(database, 'threads');
    const threads = new Set(columns.map(({ name }) => name));
    const missing = required.find((name) => !threads.has(name));
    if (missing) refuse(index, `has no column threads.${missing}`);
    const added = columns.find(
      ({ name, notnull, dflt_value }) => notnull && dflt_value === null && !required.includes(name),
    );
    if (added) refuse(index, `requires the column threads.${added.name}`);
    return { threads, hasEdges: columnsOf(database, 'thread_spawn_edges').size > 0 };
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
  return reading(index, (database) => {
    const columns = columnsOf(database, 'threads');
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
    if (!columnsOf(database, table).has('thread_id')) return [];
    const query = database.prepare(`SELECT 1 FROM ${table} WHERE thread_id = ? LIMIT 1`);
    return rollouts.flatMap((id) => (query.get(id) ? { op: 'delete', table, key: { thread_id: id } } : []));
  };
  return reading(projection, (database) => PROJECTION_TABLES.flatMap((table) => deletions(database, table))) ?? [];
}
