/**
 * One step of a plan. Flows and adapters only describe changes; `commit` alone makes them.
 * `staged` names a file in the operation's stage, which the commit consumes.
 */
export type Change = CreateFile | AppendFile | ReplaceFile | RemoveFile | MovePath | ChangeRows;

/** What a file looked like when the plan was made. The commit refuses if it has changed since. */
export interface FileStamp {
  size: number;
  mtimeMs: number;
}

/** Makes a file that must not exist yet, and any missing folders above it. Private unless `mode` says otherwise. */
export interface CreateFile {
  kind: 'create';
  path: string;
  staged: string;
  mtimeMs?: number;
  mode?: number;
}

/** Adds lines to a file, after a line feed if its last line is unfinished. */
export interface AppendFile {
  kind: 'append';
  path: string;
  staged: string;
  /** Left out for a shared log, such as a prompt history, to which others may append before and after. */
  before?: FileStamp;
}

/** Swaps a file's content, keeping its mode. A link is followed, so that a dotfile manager's link stays one. */
export interface ReplaceFile {
  kind: 'replace';
  path: string;
  staged: string;
  before: FileStamp;
  mtimeMs?: number;
}

export interface RemoveFile {
  kind: 'remove';
  path: string;
  before: FileStamp;
}

/** Renames a file or a folder to a path that must not exist yet, on the same filesystem. */
export interface MovePath {
  kind: 'move';
  from: string;
  to: string;
}

/** Applies a staged file of `RowChange`s. All that a plan does to one database happens in one transaction. */
export interface ChangeRows {
  kind: 'rows';
  database: string;
  staged: string;
}

export type SqlValue = string | number | null | Uint8Array;
export type Row = Record<string, SqlValue>;

/** `key` holds the columns that identify one row. Table and column names are checked against the schema. */
export type RowChange =
  | {
      op: 'insert';
      table: string;
      key: Row;
      values: Row;
      /** Leave a row that is already there alone, instead of failing. */
      ifAbsent?: boolean;
      /** Other rows that point at this one. Undo refuses (`refuse`) or leaves this row (`keep`) while any remain. */
      dependants?: { table: string; column: string; undo: 'refuse' | 'keep' | 'delete' }[];
    }
  | { op: 'update'; table: string; key: Row; values: Row }
  | { op: 'delete'; table: string; key: Row };
