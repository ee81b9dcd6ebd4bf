import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Database, DatabaseError, openForChanges } from '../base/sqlite.ts';
import type { DeleteRow, Dependant, InsertRow, RowChange, UpdateRow } from './changes.ts';
import { StalePlanError } from './errors.ts';
import { RowFileWriter } from './row-file.ts';
import { type Cells, isEncoded, pick, type Reference, Table } from './table.ts';

/** One entry of the log from which row changes are taken back. */
export type RowEvent = Inserted | Updated | Deleted | Counted;

export interface Inserted {
  was: 'inserted';
  table: string;
  key: Cells;
  dependants?: Dependant[];
}

/** Holds only the columns that changed, also through a trigger: their old values, and a `fingerprint` of the new. */
export interface Updated {
  was: 'updated';
  table: string;
  key: Cells;
  old: Cells;
  written: Cells;
}

export interface Deleted {
  was: 'deleted';
  table: string;
  row: Cells;
}

/** How many rows depended on an updated one when the transaction ended. */
export interface Counted {
  was: 'counted';
  table: string;
  where: Cells;
  count: number;
}

const SQLITE_CONSTRAINT_UNIQUE = 2067;
const SQLITE_CONSTRAINT_PRIMARYKEY = 1555;
const SQLITE_CONSTRAINT_FOREIGNKEY = 787;
const CLASHES = [SQLITE_CONSTRAINT_UNIQUE, SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_FOREIGNKEY];

/** One write transaction on one database, which logs how to take back each change. */
export class RowTransaction {
  readonly path: string;
  readonly #database: Database;
  readonly #log?: RowFileWriter<RowEvent>;
  readonly #tables = new Map<string, Table>();
  readonly #watched: Pick<Counted, 'table' | 'where'>[] = [];
  /** The rows whose deletion is under way, since foreign keys can form a ring. */
  readonly #deleting: unknown[] = [];

  constructor(path: string, logPath?: string) {
    this.path = path;
    this.#database = openForChanges(path);
    try {
      // By default a commit to a write-ahead log is not flushed. These settings last only for this connection.
      this.#database.exec('PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON');
      this.#database.exec('BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON');
      if (logPath) this.#log = new RowFileWriter(logPath);
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  table(name: string): Table {
    const table = this.#tables.get(name) ?? new Table(this.#database, name);
    this.#tables.set(name, table);
    return table;
  }

  hasTable(name: string): boolean {
    return this.#tables.has(name) || Boolean(this.#database.prepare('SELECT 1 FROM pragma_table_info(?)').get(name));
  }

  apply(change: RowChange): void {
    this.unlessClashing(() => {
      const table = this.table(change.table);
      if (change.op === 'insert') this.#insert(table, change);
      else if (change.op === 'delete') for (const key of this.#match(table, change)) this.delete(table, key);
      else this.#updateAll(table, change);
    });
  }

  update(table: Table, key: Cells, values: Cells): void {
    const before = table.read(key) ?? {};
    table.update(key, values);
    const newKey = table.identity({ ...key, ...values });
    const after = table.read(newKey) ?? {};
    const changed = Object.keys(after).filter((name) => !isDeepStrictEqual(before[name], after[name]));
    const written = Object.fromEntries(changed.map((name) => [name, fingerprint(after[name])]));
    this.#log?.add({ was: 'updated', table: table.name, key: newKey, old: pick(before, changed), written });
  }

  /** Does by hand what the foreign keys would do, so that those rows are logged too. */
  delete(table: Table, key: Cells): void {
    const row = this.#log || table.references.length > 0 ? table.read(key) : key;
    if (!row || this.#deleting.some((other) => isDeepStrictEqual(other, [table.name, key]))) return;
    this.#deleting.push([table.name, key]);
    for (const reference of table.references) {
      const child = this.table(reference.table);
      const cleared = Object.fromEntries(reference.from.map((name) => [name, null]));
      for (const childKey of this.referring(reference, row)) {
        if (reference.onDelete === 'CASCADE') this.delete(child, childKey);
        else if (reference.onDelete === 'SET NULL') this.update(child, childKey, cleared);
      }
    }
    this.#deleting.pop();
    this.deleteUnreferenced(table, key, row);
  }

  /** Deletes a row that the caller has read, and at which nothing points. */
  deleteUnreferenced(table: Table, key: Cells, row: Cells): void {
    table.delete(key);
    this.#log?.add({ was: 'deleted', table: table.name, row });
  }

  reinsert(table: Table, row: Cells): void {
    table.reinsert(row);
    this.#log?.add({ was: 'inserted', table: table.name, key: table.identity(row) });
  }

  /** The identities of the rows that point at `row`. */
  referring({ table, from, to }: Omit<Reference, 'onDelete'>, row: Cells): Cells[] {
    return to.some((name) => row[name] === null) ? [] : this.table(table).find(pick(row, to, from));
  }

  /** Puts the log on disk. It must be there before the transaction commits. */
  seal(): void {
    for (const { table, where } of this.#watched) {
      this.#log?.add({ was: 'counted', table, where, count: this.table(table).count(where) });
    }
    this.#log?.flush({ durable: true });
  }

  commit(): void {
    this.unlessClashing(() => this.#database.exec('COMMIT'));
  }

  /** Rolls back, unless committed. */
  close(): void {
    try {
      this.#database.close();
    } finally {
      this.#log?.close();
    }
  }

  /** A key that is taken, or a parent row that is gone, means that the database is not as the plan saw it. */
  unlessClashing(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof DatabaseError && CLASHES.includes(error.errcode))) throw error;
      throw new StalePlanError(`${this.path} changed (${error.reason})`);
    }
  }

  #insert(table: Table, { key, values, ifAbsent, dependants }: InsertRow): void {
    if (ifAbsent && table.count(key) > 0) return;
    table.insert({ ...values, ...key });
    this.#log?.add({ was: 'inserted', table: table.name, key, dependants });
  }

  #updateAll(table: Table, change: UpdateRow): void {
    for (const key of this.#match(table, change)) this.update(table, key, change.values);
    for (const { table, column, undo } of change.dependants ?? []) {
      const where = { [column]: Object.values(change.key)[0] };
      if (undo === 'refuse' && this.hasTable(table)) this.#watched.push({ table, where });
    }
  }

  #match(table: Table, { op, key, before }: UpdateRow | DeleteRow): Cells[] {
    const found = table.find({ ...before, ...key });
    if (found.length === 0 && (before || op === 'update')) {
      throw new StalePlanError(`${describeRow(table.name, key)} in ${this.path} changed`);
    }
    return found;
  }
}

/** Stands for a value in comparisons, in a few bytes. */
export function fingerprint(value: Cells[string]): Cells[string] {
  if (isEncoded(value)) return fingerprint(value.utf8);
  const long = value instanceof Uint8Array || (typeof value === 'string' && value.length > 44);
  return long ? createHash('sha256').update(value).digest('base64') : value;
}

export function describeRow(table: string, key: Cells): string {
  return `${table} ${Object.values(key).join(' ')}`;
}
