import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { openDatabase, openForChanges } from '../../src/base/sqlite.ts';
import { readDatabase } from '../../src/session/stores/tables.ts';

export function createDatabase(path, schema) {
  mkdirSync(dirname(path), { recursive: true });
  const database = openDatabase(path);
  database.exec(schema);
  database.close();
}

export function runSql(path, sql, ...values) {
  const database = openForChanges(path);
  try {
    database.prepare(sql).run(...values);
  } finally {
    database.close();
  }
}

export const query = (path, sql, ...values) =>
  readDatabase(path, (database) => database.prepare(sql).all(...values)).map((row) => ({ ...row }));

/** Every row, by table. A blob reads as Latin-1, so that text in it can be searched. */
export function dumpDatabase(path) {
  const plain = ([name, value]) => [name, value instanceof Uint8Array ? Buffer.from(value).toString('latin1') : value];
  const rowsOf = (table) =>
    query(path, `SELECT * FROM "${table}" ORDER BY 1`).map((row) => Object.fromEntries(Object.entries(row).map(plain)));
  const tables = query(path, "SELECT name FROM sqlite_master WHERE type = 'table'");
  return Object.fromEntries(tables.map(({ name }) => [name, rowsOf(name)]));
}
