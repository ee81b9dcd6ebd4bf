import { BatonError } from '../base/errors.ts';
import type { Database, Statement } from '../base/sqlite.ts';
import type { EncodedText, SqlValue } from './changes.ts';

/** A row as read back, where integers are exact. */
export type Cells = Record<string, SqlValue | bigint>;

/** Rows of `table` whose columns `from` hold the values of another table's columns `to`. */
export interface Reference {
  table: string;
  from: string[];
  to: string[];
  onDelete: string;
}

const ROWID = '_rowid_';
/** Shorter text travels faster as a string than as bytes. */
export const LONG_TEXT_BYTES = 1024;

/** One table's schema and statements. Only names found in the schema reach the SQL, and every value is bound. */
export class Table {
  readonly name: string;
  readonly primaryKey: string[];
  readonly references: Reference[];
  readonly #database: Database;
  readonly #quoted: string;
  readonly #columns = new Map<string, string>();
  readonly #statements = new Map<string, Statement>();

  constructor(database: Database, name: string) {
    const columns: { name: string; type: string; pk: number }[] = database
      .prepare('SELECT name, type, pk FROM pragma_table_info(?) ORDER BY pk')
      .all(name);
    if (columns.length === 0) throw unknown(`table ${name}`);
    const keys = columns.filter(({ pk }) => pk > 0);
    this.name = name;
    this.primaryKey = keys.map((column) => column.name);
    this.references = referencesTo(database, name, this.primaryKey);
    this.#database = database;
    this.#quoted = quote(name);
    for (const column of columns) this.#columns.set(column.name, quote(column.name));
    const keyIsRowid = keys.length === 1 && /^integer$/i.test(keys[0].type);
    if (!keyIsRowid && !database.prepare('SELECT wr FROM pragma_table_list(?)').get(name).wr) {
      this.#columns.set(ROWID, ROWID);
    }
  }

  /** The columns that tell this row from all others. */
  identity(row: Cells): Cells {
    return pick(row, this.#identifying());
  }

  /** Whether at most one row can match. */
  isKey(where: Cells): boolean {
    return this.#identifying().every((name) => name in where);
  }

  /** The identities of the matching rows. */
  find(where: Cells): Cells[] {
    const columns = (): string[] => this.#identifying().map((name) => `${this.#column(name)} AS ${quote(name)}`);
    return this.#statement('find', where, () => `SELECT ${columns()} ${this.#from(where)}`).all(...bind(where));
  }

  count(where: Cells): number {
    const statement = this.#statement('count', where, () => `SELECT count(*) AS n ${this.#from(where)}`);
    return Number(statement.get(...bind(where)).n);
  }

  /** A whole row. Text stays encoded if it is long, or has a NUL, at which the driver would end it. */
  read(where: Cells): Cells | undefined {
    const statement = this.#statement('read', where, () => {
      const columns = [...this.#columns.values()].map(
        (name) =>
          `CASE WHEN typeof(${name}) = 'text' AND (octet_length(${name}) >= ${LONG_TEXT_BYTES} OR instr(${name}, char(0)))
           THEN CAST(${name} AS BLOB) ELSE ${name} END, typeof(${name}) = 'blob' OR NULL`,
      );
      return `SELECT ${columns} ${this.#from(where)}`;
    });
    statement.setReturnArrays(true);
    const found = statement.get(...bind(where));
    if (!found) return undefined;
    const row: Cells = {};
    let index = 0;
    for (const name of this.#columns.keys()) {
      const [value, isBlob] = [found[index++], found[index++]];
      row[name] = value instanceof Uint8Array && !isBlob ? { utf8: value } : value;
    }
    return row;
  }

  insert(row: Cells): void {
    const statement = this.#statement('insert', row, () => {
      const columns = Object.keys(row).map((name) => this.#column(name));
      return `INSERT OR ABORT INTO ${this.#quoted} (${columns}) VALUES (${Object.values(row).map(slot)})`;
    });
    statement.run(...bind(row));
  }

  /** Inserts a row that `read` gave, at its old position unless that has been taken. */
  reinsert(row: Cells): void {
    const taken = ROWID in row && this.count(pick(row, [ROWID])) > 0;
    this.insert(taken ? withoutPosition(row) : row);
  }

  update(where: Cells, values: Cells): void {
    const sql = (): string =>
      `UPDATE OR ABORT ${this.#quoted} SET ${this.#pairs(values, '=')} WHERE ${this.#condition(where)}`;
    this.#statement(`update${shape(values)} where`, where, sql).run(...bind(values), ...bind(where));
  }

  delete(where: Cells): void {
    this.#statement('delete', where, () => `DELETE ${this.#from(where)}`).run(...bind(where));
  }

  #identifying(): string[] {
    return this.primaryKey.length > 0 ? this.primaryKey : [ROWID];
  }

  #from(where: Cells): string {
    return `FROM ${this.#quoted} WHERE ${this.#condition(where)}`;
  }

  #condition(where: Cells): string {
    return this.#pairs(where, 'IS').join(' AND ');
  }

  #pairs(cells: Cells, operator: string): string[] {
    return Object.entries(cells).map(([name, value]) => `${this.#column(name)} ${operator} ${slot(value)}`);
  }

  #column(name: string): string {
    const column = this.#columns.get(name);
    if (!column) throw unknown(`column ${this.name}.${name}`);
    return column;
  }

  /** Writing out the SQL for every row would cost as much as running it. */
  #statement(verb: string, cells: Cells, sql: () => string): Statement {
    const key = verb + shape(cells);
    let statement = this.#statements.get(key);
    if (!statement) {
      statement = this.#database.prepare(sql());
      statement.setReadBigInts(true);
      this.#statements.set(key, statement);
    }
    return statement;
  }
}

export function pick(row: Cells, names: string[], as = names): Cells {
  return Object.fromEntries(names.map((name, index) => [as[index], row[name]]));
}

export function withoutPosition({ [ROWID]: _position, ...row }: Cells): Cells {
  return row;
}

function referencesTo(database: Database, table: string, primaryKey: string[]): Reference[] {
  const found = database
    .prepare(
      `SELECT child.name, key.on_delete, json_group_array(key."from" ORDER BY key.seq) AS "from",
         json_group_array(key."to" ORDER BY key.seq) AS "to"
       FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS key
       WHERE child.type = 'table' AND key."table" = ? COLLATE NOCASE GROUP BY child.name, key.id`,
    )
    .all(table);
  return found.map((key) => ({
    table: key.name,
    from: JSON.parse(key.from),
    to: JSON.parse(key.to).map((name: string | null, index: number) => name ?? primaryKey[index]),
    onDelete: key.on_delete,
  }));
}

function hasNul(value: unknown): value is string {
  return typeof value === 'string' && value.includes('\0');
}

export function isEncoded(value: unknown): value is EncodedText {
  return typeof value === 'object' && value !== null && 'utf8' in value;
}

function needsCast(value: unknown): boolean {
  return isEncoded(value) || hasNul(value);
}

/** All that a statement's text depends on. */
function shape(cells: Cells): string {
  let text = '';
  for (const name in cells) text += (needsCast(cells[name]) ? ';' : ',') + name;
  return text;
}

function slot(value: unknown): string {
  return needsCast(value) ? 'CAST(? AS TEXT)' : '?';
}

/** The driver would end text at a NUL, and bind a whole number beyond 32 bits as a real. */
function bind(cells: Cells): unknown[] {
  return Object.values(cells).map((value) => {
    if (isEncoded(value)) return value.utf8;
    if (hasNul(value)) return Buffer.from(value);
    return typeof value === 'number' && Number.isSafeInteger(value) && value !== (value | 0) ? BigInt(value) : value;
  });
}

function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function unknown(what: string): BatonError {
  return new BatonError(
    `The agent's database has no ${what}, so its version does not fit this baton. Nothing was changed. ` +
      'Upgrade the older of the two.',
  );
}
