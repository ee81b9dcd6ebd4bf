import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { openDatabase, openForChanges } from '../../src/base/sqlite.ts';
import { commit, planUndo, undo } from '../../src/journal/index.ts';
import { Stage, stampOf } from '../../src/journal/stage.ts';

const LONG_AGO = 1_600_000_000.123456;

const SCHEMA = `
  CREATE TABLE project (id TEXT PRIMARY KEY, worktree TEXT);
  CREATE TABLE folder (project_id TEXT REFERENCES project ON DELETE CASCADE, path TEXT, PRIMARY KEY (project_id, path));
  CREATE TABLE session (
    id TEXT PRIMARY KEY, project_id TEXT REFERENCES project ON DELETE CASCADE, title TEXT, seen INTEGER, seen_ms INTEGER
  );
  CREATE TRIGGER seen AFTER UPDATE OF seen ON session WHEN new.seen_ms IS old.seen_ms
    BEGIN UPDATE session SET seen_ms = new.seen * 1000 WHERE id = new.id; END;
  CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT REFERENCES session ON DELETE CASCADE, data);
  CREATE INDEX message_session ON message (session_id);
  CREATE TABLE event (session_id TEXT, data);
  INSERT INTO project VALUES ('p1', '/work');
  INSERT INTO session VALUES ('s1', 'p1', 'first', 5, 5123), ('s2', 'p1', 'second', 6, 6000);
  INSERT INTO message VALUES ('m1', 's1', 'hello'), ('m2', 's2', x'00ff'), ('m3', 's2', 9007199254740993);`;

/** A throwaway home, with the means to fill it, change it and compare it. */
export class Home {
  constructor(root, env = {}) {
    this.root = root;
    this.host = { home: root, cwd: root, os: 'linux', env };
    this.stage = new Stage(this.host);
  }

  path(name) {
    return join(this.root, name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  has(name) {
    return existsSync(this.path(name));
  }

  put(name, text, mode = 0o644) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
    chmodSync(this.path(name), mode);
    utimesSync(this.path(name), LONG_AGO, LONG_AGO);
  }

  putDatabase(name, journalMode = 'WAL') {
    const database = openDatabase(this.path(name));
    database.exec(`PRAGMA synchronous = OFF; PRAGMA journal_mode = ${journalMode}; BEGIN; ${SCHEMA} COMMIT`);
    database.close();
  }

  /** Runs one statement, as the agent would. */
  sql(name, sql) {
    const database = openForChanges(this.path(name));
    try {
      return database.prepare(sql).all();
    } finally {
      database.close();
    }
  }

  create(name, text, more) {
    return { kind: 'create', path: this.path(name), staged: this.stage.write(text), ...more };
  }

  replace(name, text, more) {
    return { ...this.create(name, text), kind: 'replace', before: stampOf(this.path(name)), ...more };
  }

  append(name, text) {
    return { ...this.replace(name, text), kind: 'append' };
  }

  log(name, text) {
    return { ...this.create(name, text), kind: 'append' };
  }

  remove(name) {
    return { kind: 'remove', path: this.path(name), before: stampOf(this.path(name)) };
  }

  move(from, to) {
    return { kind: 'move', from: this.path(from), to: this.path(to) };
  }

  rows(name, ...changes) {
    return { kind: 'rows', database: this.path(name), staged: this.stage.rows(changes) };
  }

  async commit(changes, { kind = 'import', ...options } = {}) {
    try {
      return await commit(this.host, { kind, summary: 'a test', sessions: [] }, changes, options);
    } finally {
      this.stage.discard();
    }
  }

  async undo(id) {
    return undo(this.host, planUndo(this.host, id));
  }

  snapshot(options) {
    return snapshot(this.root, { skip: ['.local'], ...options });
  }
}

/** Every entry below a folder: modes, bytes and times, and for a database its rows. */
export function snapshot(root, { skip = [], times = true } = {}) {
  const entries = {};
  const visit = (name) => {
    const path = join(root, name);
    // Reading a database clears away what a killed writer left beside it, or else SQLite's next write does.
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats || skip.includes(name) || name.endsWith('-journal')) return;
    const mode = (stats.mode & 0o777).toString(8);
    if (stats.isDirectory()) {
      entries[name] = { mode };
      for (const child of readdirSync(path).sort()) visit(name ? `${name}/${child}` : child);
    } else if (stats.isSymbolicLink()) entries[name] = { link: readlinkSync(path) };
    else if (/\.(db|sqlite)$/.test(name)) entries[name] = { mode, rows: dump(path) };
    else entries[name] = { mode, text: readFileSync(path, 'latin1'), ms: times && Math.round(stats.mtimeMs) };
  };
  visit('');
  return entries;
}

function dump(path) {
  const database = openForChanges(path);
  const tables = database.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all();
  const rows = tables.map(({ name }) => {
    const statement = database.prepare(`SELECT * FROM "${name}"`);
    statement.setReadBigInts(true);
    return [name, statement.all()];
  });
  database.close();
  return Object.fromEntries(rows);
}

export const insert = (table, id, values, more) => ({ op: 'insert', table, key: { id }, values, ...more });

/** A home for `everything`. */
export function furnish(home) {
  home.put('agent/old.jsonl', 'one\ntorn');
  home.put('agent/prompts.jsonl', 'mine\n');
  home.put('agent/gone.jsonl', 'converted\n', 0o640);
  home.put('settings.toml', 'a = 1\n', 0o664);
  home.put('work/app/place.txt', 'at app\n');
  home.putDatabase('one.db');
  home.putDatabase('two.db', 'DELETE');
  return home;
}

/** A plan with every kind of change, some of which build on each other. */
export function everything(home) {
  return [
    home.create('agent/new/deep/a.jsonl', 'new\n'),
    home.append('agent/old.jsonl', 'two\n'),
    home.log('agent/prompts.jsonl', 'theirs\n'),
    home.log('agent/names.jsonl', 'name\n'),
    home.replace('settings.toml', 'a = 2\n'),
    home.remove('agent/gone.jsonl'),
    home.rows(
      'one.db',
      insert('session', 's3', { project_id: 'p1', title: 'third' }),
      insert('message', 'm4', { session_id: 's3', data: 'hi' }),
      { op: 'update', table: 'session', key: { id: 's1' }, values: { seen: 9 } },
    ),
    home.move('work/app', 'code/app'),
    home.replace('work/app/place.txt', 'at code\n', { path: home.path('code/app/place.txt') }),
    { kind: 'remove-folder', path: home.path('work') },
    home.rows('two.db', { op: 'delete', table: 'session', key: { id: 's2' } }),
  ];
}
