import { existsSync } from 'node:fs';
import { type Database, openDatabase, type Statement } from '../../base/sqlite.ts';
import { tidy } from '../../journal/files.ts';
import { columnsOf, requireColumns, unknownSchema } from '../../session/stores/tables.ts';
import { databasePath } from './layout.ts';
import type { Product, ProductHost } from './product.ts';

const NEEDED_COLUMNS = {
  session:
    'id project_id parent_id slug directory path title version revert permission model time_created time_updated',
  message: 'id session_id time_created time_updated data',
  part: 'id message_id session_id time_created time_updated data',
  todo: 'session_id position content status priority',
  project: 'id worktree sandboxes',
};

/** Reads one opencode database. */
export class Reader {
  readonly #path: string;
  readonly #product: Product;
  readonly #database: Database;
  readonly #statements = new Map<string, Statement>();
  readonly #tables: Set<string>;

  constructor(path: string, product: Product) {
    this.#product = product;
    this.#path = path;
    this.#database = openDatabase(path, { readOnly: true });
    try {
      const tables = this.query("SELECT name FROM sqlite_master WHERE type = 'table'").all();
      this.#tables = new Set(tables.map(({ name }) => name));
      for (const [table, needed] of Object.entries(NEEDED_COLUMNS))
        requireColumns(columnsOf(this.#database, path, table), needed.split(' '));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** A statement that is kept, so it must not be iterated twice at once. */
  query(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  prepare(sql: string): Statement {
    return this.#database.prepare(sql);
  }

  /** Reads one state of the database, without taking a lock for each query. opencode can go on writing. */
  inTransaction<T>(read: () => T): T {
    this.query('BEGIN').run();
    try {
      return read();
    } finally {
      // Some failures end the transaction themselves.
      tidy(() => this.query('COMMIT').run());
    }
  }

  has(table: string): boolean {
    return this.#tables.has(table);
  }

  /** A newer schema can still be read, but what it expects of new rows is unknown. */
  unknownMigration(): string | undefined {
    if (!this.has('migration')) return undefined;
    return (
      this.query('SELECT max(id) AS id FROM migration WHERE id > ?').get(this.#product.newestMigration).id ?? undefined
    );
  }

  requireWritable(): void {
    const migration = this.unknownMigration();
    if (migration) throw unknownSchema(this.#path, `it has the migration ${migration}`);
  }

  close(): void {
    this.#database.close();
  }
}

const open = new Map<string, { reader: Reader; users: number }>();

/** Opening costs more than reading a small session, so a connection serves until the running code next yields. */
function borrow(path: string, product: Product): [reader: Reader, giveBack: () => void] {
  const key = `${product.name} ${path}`;
  const entry = open.get(key) ?? { reader: new Reader(path, product), users: 0 };
  open.set(key, entry);
  entry.users++;
  function release(): void {
    if (--entry.users > 0) return;
    open.delete(key);
    entry.reader.close();
  }
  return [entry.reader, () => queueMicrotask(release)];
}

/** Returns undefined if there is no database. */
export function reading<T>(host: ProductHost, read: (reader: Reader) => T, path = databasePath(host)): T | undefined {
  if (!existsSync(path)) return undefined;
  const [reader, giveBack] = borrow(path, host.product);
  try {
    return read(reader);
  } finally {
    giveBack();
  }
}

export function* streaming<T>(host: ProductHost, read: (reader: Reader) => Iterable<T>): Generator<T> {
  const [reader, giveBack] = borrow(databasePath(host), host.product);
  try {
    yield* read(reader);
  } finally {
    giveBack();
  }
}

/** A session's id, then those of its subagents, parents first. */
export function familyOf(reader: Reader, id: string): string[] {
  const family = new Set([id]);
  const children = reader.query('SELECT id FROM session WHERE parent_id = ? ORDER BY time_created, id');
  for (const member of family) for (const child of children.all(member)) family.add(child.id);
  return [...family];
}
