import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openDatabase, openForChanges } from '../../src/base/sqlite.ts';
import { randomText } from './machine.js';

export const DATA = '.local/share/opencode';

/** These helpers work on opencode's store, or on that of the program which `machine.product` names. */
export const productOf = (machine) => machine.product ?? 'opencode';
export const dataOf = (machine) => join(machine.home, '.local/share', productOf(machine));
export const databaseOf = (machine) => join(dataOf(machine), `${productOf(machine)}.db`);

export function makeDatabase(path) {
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true });
  const database = openDatabase(path);
  database.exec(readFileSync(new URL('./opencode-schema.sql', import.meta.url), 'utf8'));
  database.close();
}

/** Runs `use` in one transaction, with a function that runs a statement and returns its rows. */
export function withDatabase(machine, use) {
  const database = openForChanges(databaseOf(machine));
  try {
    database.exec('PRAGMA synchronous = OFF; BEGIN');
    const result = use((text, ...values) =>
      database
        .prepare(text)
        .all(...values)
        .map((row) => ({ ...row })),
    );
    database.exec('COMMIT');
    return result;
  } finally {
    database.close();
  }
}

export const sql = (machine, ...statement) => withDatabase(machine, (run) => run(...statement));

export function insert(run, table, row) {
  const values = Object.values(row).map((value) =>
    value && typeof value === 'object' ? JSON.stringify(value) : value,
  );
  run(`INSERT OR IGNORE INTO ${table} (${Object.keys(row)}) VALUES (${values.map(() => '?')})`, ...values);
}

let clock = Date.now() - 60_000;
export const newId = (prefix) => `${prefix}_${(++clock).toString(16).padStart(12, '0')}${randomText(14)}`;
const times = (time = clock) => ({ time_created: time, time_updated: time });

export const TOKENS = { input: 100, output: 5, reasoning: 0, cache: { read: 0, write: 0 } };
const MODEL = { providerID: 'theirs', modelID: 'large' };
const partsOf = (content) =>
  [content].flat().map((part) => (typeof part === 'string' ? { type: 'text', text: part } : part));

export const user = (content, more) => ({ role: 'user', model: MODEL, parts: partsOf(content), ...more });
export const assistant = (content, more) => ({
  role: 'assistant',
  ...MODEL,
  mode: 'build',
  cost: 0,
  tokens: TOKENS,
  finish: 'stop',
  parts: partsOf(content),
  ...more,
});
export const tool = (name, state, more) => ({
  type: 'tool',
  tool: name,
  callID: newId('call'),
  state: { status: 'completed', input: {}, output: '', title: '', metadata: {}, time: { start: 1, end: 2 }, ...state },
  ...more,
});

/** Adds messages to a session, and returns their ids. */
export function addMessages(machine, session_id, messages) {
  return withDatabase(machine, (run) => {
    const [{ directory }] = run('SELECT directory FROM session WHERE id = ?', session_id);
    let parentID;
    clock = Math.max(
      clock,
      ...run('SELECT time_created FROM message').map((row) => Math.min(row.time_created, Date.now())),
    );
    return messages.map(({ id = newId('msg'), parts, ...own }) => {
      const created = ++clock;
      if (own.role === 'user') parentID = id;
      const reply = { parentID, path: { cwd: directory, root: directory }, time: { created, completed: created } };
      const data = { agent: 'build', ...(own.role === 'user' ? { time: { created } } : reply), ...own };
      insert(run, 'message', { id, session_id, ...times(data.time.created), data });
      for (const { id: part = newId('prt'), ...data } of parts) {
        insert(run, 'part', { id: part, message_id: id, session_id, ...times(), data });
      }
      run('UPDATE session SET time_updated = ? WHERE id = ?', clock, session_id);
      return id;
    });
  });
}

export function writeSession(machine, messages, { project = machine.project, ...columns } = {}) {
  makeDatabase(databaseOf(machine));
  const session = {
    id: newId('ses'),
    project_id: 'global',
    slug: 'calm-otter',
    directory: project,
    path: project.slice(1),
    title: 'A session',
    version: '1.19.5',
    ...times(),
    ...columns,
  };
  withDatabase(machine, (run) => {
    const worktree = session.project_id === 'global' ? '/' : project;
    insert(run, 'project', { id: session.project_id, worktree, sandboxes: [], ...times() });
    insert(run, 'session', session);
  });
  addMessages(machine, session.id, messages);
  return session.id;
}

export const sessionRow = (machine, id) => sql(machine, 'SELECT * FROM session WHERE id = ?', id)[0];

/** In opencode's order, each with its `parts`. */
export function messagesOf(machine, id) {
  const parsed = (row) => ({ id: row.id, ...JSON.parse(row.data) });
  return withDatabase(machine, (run) =>
    run('SELECT * FROM message WHERE session_id = ? ORDER BY time_created, id', id).map((row) => ({
      ...parsed(row),
      parts: run('SELECT * FROM part WHERE message_id = ? ORDER BY id', row.id).map(parsed),
    })),
  );
}
