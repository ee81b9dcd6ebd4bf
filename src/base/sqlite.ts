import { accessSync, constants, existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DatabaseSyncInstance, SqliteModule } from '@photostructure/sqlite';
import { BatonError, BusyError, errorCode, errorMessage } from './errors.ts';

// biome-ignore lint/suspicious/noExplicitAny: only the caller's query says what a row holds
type AnyRow = any;

/** The part of the `node:sqlite` API that baton uses. */
export interface Database {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  /** Rolls back an open transaction. Closing twice is harmless. */
  close(): void;
}

export interface Statement {
  run(...parameters: unknown[]): { changes: number };
  get(...parameters: unknown[]): AnyRow;
  all(...parameters: unknown[]): AnyRow[];
  iterate(...parameters: unknown[]): IterableIterator<AnyRow>;
  setReadBigInts(enabled: boolean): void;
  setReturnArrays(enabled: boolean): void;
}

/** SQLite failed for a reason other than a lock. */
export class DatabaseError extends BatonError {
  override readonly code = 'BATON_DATABASE';
  /** SQLite's extended result code, and its words for what happened. */
  readonly errcode: number;
  readonly reason: string;

  constructor(path: string, errcode: number, cause: unknown) {
    super(`Cannot use the database ${path}: ${errorMessage(cause)}. ${REMEDIES[errcode & 0xff] ?? ''}`.trim(), {
      cause,
    });
    this.errcode = errcode;
    this.reason = errorMessage(cause);
  }
}

const BUSY_TIMEOUT_MS = 5000;
const SQLITE_BUSY = 5;
const SQLITE_READONLY = 8;
const SQLITE_IOERR = 10;
export const SQLITE_FULL = 13;
const SQLITE_CANTOPEN = 14;
const REMEDIES: Record<number, string> = {
  [SQLITE_READONLY]: 'Check its owner and permissions.',
  [SQLITE_IOERR]: 'Check that the disk has free space.',
  [SQLITE_FULL]: 'Free some disk space and try again.',
  [SQLITE_CANTOPEN]: 'Check that it exists, and its permissions.',
};

/** Opens a database to read it, or a staged one to build it. Only `commit` writes to an agent's database. */
export function openDatabase(path: string, { readOnly = false }: { readOnly?: boolean } = {}): Database {
  if (!readOnly) return connect(path);
  const database = connect(path, readingMode(path));
  database.exec('PRAGMA query_only = ON');
  return database;
}

/** Opens a database that must exist, to change its rows. */
export function openForChanges(path: string): Database {
  return connect(path, 'mode=rw');
}

/**
 * Reading a write-ahead database makes `-wal` and `-shm` files, which only a writable connection clears away.
 * That would also fold an existing log into the database, so one that has a log is opened read-only.
 */
function readingMode(path: string): string {
  try {
    const file = realpathSync(path);
    if (existsSync(`${file}-wal`)) return 'mode=ro';
    for (const needed of [file, dirname(file)]) accessSync(needed, constants.W_OK);
    return 'mode=rw';
  } catch {
    return 'mode=ro&immutable=1';
  }
}

/**
 * The package keeps a closed connection's files open until its statements are garbage collected.
 * With a `mode`, the file is attached to an empty database instead, because detaching lets go of it at once.
 */
function connect(path: string, mode?: string): Database {
  const { DatabaseSync } = loadSqlite();
  const guard = <T>(work: () => T): T => {
    try {
      return work();
    } catch (error) {
      throw explain(error, path);
    }
  };
  const native = guard(() => new DatabaseSync(mode ? 'file::memory:' : path, { timeout: BUSY_TIMEOUT_MS }));
  if (mode)
    guard(() => native.prepare('ATTACH ? AS file').run(`${pathToFileURL(path)}?${mode}`.replace(UNC_HOST, '$1//')));
  const qualify = (sql: string): string => (mode ? sql.replace(MAIN_ONLY, '$&file.') : sql);
  // Each with its statement: the package crashes if that is garbage collected while the cursor is open.
  const cursors = new Map<Iterator<unknown>, object>();

  function* stream(cursor: Iterator<unknown>, statement: object): IterableIterator<AnyRow> {
    cursors.set(cursor, statement);
    try {
      for (let row = cursor.next(); !row.done; row = cursor.next()) yield row.value;
    } catch (error) {
      throw explain(error, path);
    } finally {
      if (cursors.delete(cursor)) cursor.return?.();
    }
  }

  return {
    exec: (sql) => guard(() => native.exec(qualify(sql))),
    prepare(sql) {
      const statement = guard(() => native.prepare(qualify(sql)));
      return {
        run: (...parameters) => guard(() => statement.run(...parameters)),
        get: (...parameters) => guard(() => statement.get(...parameters)),
        all: (...parameters) => guard(() => statement.all(...parameters)),
        iterate: (...parameters) =>
          stream(
            guard(() => statement.iterate(...parameters)),
            statement,
          ),
        setReadBigInts: (enabled) => statement.setReadBigInts(enabled),
        setReturnArrays: (enabled) => statement.setReturnArrays(enabled),
      };
    },
    close() {
      if (!native.isOpen) return;
      for (const cursor of cursors.keys()) cursor.return?.();
      cursors.clear();
      guard(() => release(native, mode !== undefined));
    },
  };
}

/** The places before the two things that mean the main database, where table names also find an attached one. */
const MAIN_ONLY = /^\s*PRAGMA\s+|\b(?:FROM|JOIN)\s+(?=sqlite_(?:master|schema)\b)/gi;

/** SQLite takes a network share's server as part of the path, not as the URL's host. */
const UNC_HOST = /^(file:\/\/)(?!\/)/;

function release(native: DatabaseSyncInstance, attached: boolean): void {
  try {
    if (native.isTransaction) native.exec('ROLLBACK');
    native.exec(attached ? 'DETACH file' : 'PRAGMA wal_checkpoint');
  } finally {
    native.close();
  }
}

function explain(error: unknown, path: string): unknown {
  const { errcode } = error as { errcode?: number };
  if (errcode === undefined) return error;
  if ((errcode & 0xff) === SQLITE_BUSY) {
    return new BusyError(`${path} is locked by another program. Close the agent that uses it and try again.`);
  }
  return new DatabaseError(path, errcode, error);
}

function loadSqlite(): SqliteModule {
  try {
    return createRequire(import.meta.url)('@photostructure/sqlite');
  } catch (error) {
    const cause =
      errorCode(error) === 'MODULE_NOT_FOUND' ? 'is not installed' : `does not load here (${errorMessage(error)})`;
    throw new BatonError(
      `This agent keeps data in SQLite, and the optional package @photostructure/sqlite ${cause}. ` +
        'Install baton again with its optional dependencies.',
      { cause: error },
    );
  }
}
