import { existsSync } from 'node:fs';
import type { Host } from '../../base/host.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { changeRows, columnsOf, readDatabase, requireColumns } from '../../session/stores/tables.ts';
import { databasePath } from './layout.ts';

// Cline lists a session from its manifest until it has a row for it. From then on the row wins.

const COLUMNS = 'session_id parent_session_id cwd workspace_root prompt metadata_json messages_path'.split(' ');

/** All rows, or those of one session and its subagents. */
export function rowsOf(host: Host, id?: string): Row[] {
  const path = databasePath(host);
  if (!existsSync(path)) return [];
  return readDatabase(path, (database) => {
    const columns = columnsOf(database, path, 'sessions');
    if (columns.names.length === 0) return [];
    requireColumns(columns, COLUMNS);
    const select = `SELECT ${COLUMNS.join(', ')} FROM sessions`;
    return id === undefined
      ? database.prepare(select).all()
      : database.prepare(`${select} WHERE session_id = ? OR parent_session_id = ?`).all(id, id);
  });
}

/** Gives each row the values that `edit` has for it, where they differ. */
export function updateRows(
  rows: Row[],
  edit: (row: Row) => Record<string, string | undefined>,
  { host, stage }: ChangeContext,
): Change[] {
  const changes = rows.flatMap((row): RowChange[] => {
    const values = Object.entries(edit(row)).filter(([column, value]) => value !== undefined && value !== row[column]);
    const key = { session_id: row.session_id };
    return values.length > 0
      ? [{ op: 'update', table: 'sessions', key, values: Object.fromEntries(values) as Row }]
      : [];
  });
  return changeRows(databasePath(host), changes, stage);
}

export function deleteRows(id: string, { host, stage }: ChangeContext): Change[] {
  const changes = rowsOf(host, id).map(
    ({ session_id }): RowChange => ({ op: 'delete', table: 'sessions', key: { session_id } }),
  );
  return changeRows(databasePath(host), changes, stage);
}
