/**
 * One step of a plan. Flows and adapters only describe changes; `commit` alone makes them.
 * `staged` names a file in the operation's stage, which a successful commit consumes. After a failed one it can be
 * used again. Changes apply in order. A file's content is set once in a plan, after which only appends may follow.
 */
export type Change =
  CreateFile | AppendFile | ReplaceFile | RemoveFile | MovePath | ChangeLink | CreateFolder | RemoveFolder | ChangeRows;

/** What a file looked like when the plan was made. The commit refuses if it has changed since. */
export interface FileStamp {
  size: number;
  mtimeMs: number;
}

/**
 * Undo takes a file for unchanged while it has the same bytes, or as git's index the same entries, whatever its time.
 * git rewrites its index whenever it looks at a checkout.
 */
export type Comparison = 'bytes' | 'sha1-index' | 'sha256-index';

/** Makes a file that must not exist yet, and any missing folders above it. Private unless `mode` says otherwise. */
export interface CreateFile {
  kind: 'create';
  path: string;
  staged: string;
  mtimeMs?: number;
  mode?: number;
  compare?: Comparison;
  /** Undo leaves it, as it does a git object, on which anything made since may rest. */
  stays?: boolean;
  /** A settings file that its agent goes on editing, so undo takes back only our keys instead of refusing. */
  shared?: boolean;
}

/** Adds lines to a file, after a line feed if its last line is unfinished. */
export interface AppendFile {
  kind: 'append';
  path: string;
  staged: string;
  /**
   * Left out for a shared log, such as a prompt history, to which others may append before and after.
   * A shared log is made if it is missing. Append to it even then: undo refuses to remove a created file that grew.
   */
  before?: FileStamp;
}

/** Swaps a file's content, keeping its mode unless one is given. A link is followed, so that a dotfile manager's link stays one. */
export interface ReplaceFile {
  kind: 'replace';
  path: string;
  staged: string;
  before: FileStamp;
  mtimeMs?: number;
  mode?: number;
  compare?: Comparison;
  /**
   * The agent goes on editing this file for reasons of its own, so undo takes back only our lines instead of refusing.
   * The default for JSON and TOML. Set it for a shared log, such as a prompt history, and never for a transcript.
   */
  shared?: boolean;
}

export interface RemoveFile {
  kind: 'remove';
  path: string;
  before: FileStamp;
}

/** Takes a file or a folder to a path that must not exist yet: by a rename, or to another filesystem by a copy. */
export interface MovePath {
  kind: 'move';
  from: string;
  to: string;
}

/** Makes a symbolic link where nothing is, or removes one that still leads to `target`. Neither follows it. */
export interface ChangeLink {
  kind: 'create-link' | 'remove-link';
  path: string;
  target: string;
}

/** Makes a folder and those above it, unless it is there. Private unless `mode` says otherwise. */
export interface CreateFolder {
  kind: 'create-folder';
  path: string;
  mode?: number;
}

/** Removes a folder if it is empty by then. */
export interface RemoveFolder {
  kind: 'remove-folder';
  path: string;
}

/**
 * Applies a staged file of `RowChange`s. All that a plan does to one database happens in one transaction.
 * The database must exist, or be created by an earlier change.
 */
export interface ChangeRows {
  kind: 'rows';
  database: string;
  staged: string;
  inserts?: Inserts;
}

/**
 * More rows, made while the transaction runs, so that a large session is not staged a second time. Each row is valid
 * only until the next. `isTaken` also sees the rows that the transaction has added.
 */
export type Inserts = (isTaken: (table: string, key: Row) => boolean) => Iterable<InsertRow>;

/** Text that stays in its bytes, which saves decoding it and encoding it again. */
export interface EncodedText {
  utf8: Uint8Array;
}

export type SqlValue = string | EncodedText | number | null | Uint8Array;
export type Row = Record<string, SqlValue>;

/** Rows of `table` whose `column` holds the value of another row's key, or of its first column if it has several. */
export interface Dependant {
  table: string;
  column: string;
  /** While any remain, undo refuses, leaves the row that they point at (`keep`), or deletes them with it. */
  undo: 'refuse' | 'keep' | 'delete';
}

/** `key` holds the columns that identify one row. Table and column names are checked against the schema. */
export type RowChange = InsertRow | UpdateRow | DeleteRow;

export interface InsertRow {
  op: 'insert';
  table: string;
  key: Row;
  values: Row;
  /** Leave a row that is already there alone, instead of failing. */
  ifAbsent?: boolean;
  /**
   * Other rows that point at this one. A foreign key that is not listed counts as `refuse`, or as `keep` where
   * another dependant says `keep`: list as `delete` the bookkeeping that an agent adds by merely looking.
   */
  dependants?: Dependant[];
}

/** Undo puts back each column that still holds what the update left in it. */
export interface UpdateRow {
  op: 'update';
  table: string;
  key: Row;
  values: Row;
  /** What the plan saw in some columns. The commit refuses if they have changed since. */
  before?: Row;
  /** Undo refuses if those marked `refuse` have grown in number, as a session's messages do when it goes on. */
  dependants?: Dependant[];
}

/** Deletes every row that matches `key`, which may be none. Undo also brings back what foreign keys took along. */
export interface DeleteRow {
  op: 'delete';
  table: string;
  key: Row;
  /** As for an update. With it, a row must match. */
  before?: Row;
}
