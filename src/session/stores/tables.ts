import { BatonError } from '../../base/errors.ts';
import { type Database, openDatabase } from '../../base/sqlite.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';

// For databases whose columns vary from one release of their agent to the next.

export function readDatabase<T>(path: string, read: (database: Database) => T): T {
  const database = openDatabase(path, { readOnly: true });
  try {
    return read(database);
  } finally {
    database.close();
  }
}

/** The same for a reader that yields, so that a large table is not held in memory. */
export function* streamDatabase<T>(path: string, read: (database: Database) => Iterable<T>): Generator<T> {
  const database = openDatabase(path, { readOnly: true });
  try {
    yield* read(database);
  } finally {
    database.close();
  }
}

export interface Columns {
  path: string;
  table: string;
  /** None if there is no such table. */
  names: string[];
  /** Those for which a new row must give a value. */
  required: string[];
}

export function columnsOf(database: Database, path: string, table: string): Columns {
  const columns = database.prepare('SELECT name, "notnull", dflt_value FROM pragma_table_info(?)').all(table);
  const required = columns.filter((column) => column.notnull && column.dflt_value === null);
  return { path, table, names: columns.map(({ name }) => name), required: required.map(({ name }) => name) };
}

export function unknownSchema(path: string, difference: string): BatonError {
  return new BatonError(
    `${path} is not laid out as this baton expects: ${difference}. Nothing was changed. Upgrade baton or the agent.`,
  );
}

export function requireColumns({ path, table, names }: Columns, needed: string[]): void {
  const missing = needed.find((name) => !names.includes(name));
  if (missing)
    throw unknownSchema(path, `it has no ${names.length > 0 ? `column ${table}.${missing}` : `table ${table}`}`);
}

/** The values for which there is a column. */
export function knownValues({ names }: Columns, values: Row): Row {
  return Object.fromEntries(Object.entries(values).filter(([name]) => names.includes(name)));
}

/** The values for a new row. Refuses if the table requires one that baton would have to guess. */
export function newRow(columns: Columns, values: Row): Row {
  const unknown = columns.required.find((name) => !(name in values));
  if (unknown) throw unknownSchema(columns.path, `it requires a value in ${columns.table}.${unknown}`);
  return knownValues(columns, values);
}

export function changeRows(database: string, rows: RowChange[], stage: Stage): Change[] {
  return rows.length > 0 ? [{ kind: 'rows', database, staged: stage.rows(rows) }] : [];
}
