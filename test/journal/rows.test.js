import { describe, expect, test } from 'vitest';
import { planUndo, StalePlanError, undo } from '../../src/journal/index.ts';
import { scratch } from '../support/scratch.js';
import { Home, insert } from './home.js';

const DB = 'agent.db';
const update = (id, values, more) => ({ op: 'update', table: 'session', key: { id }, values, ...more });
const messages = (undo) => [{ table: 'message', column: 'session_id', undo }];

function withDatabase() {
  const home = new Home(scratch());
  home.putDatabase(DB);
  return home;
}

const change = (home, ...rows) => home.commit([home.rows(DB, ...rows)]);
const ids = (home, table) => home.sql(DB, `SELECT id FROM ${table}`).map(({ id }) => id);

test('values arrive with their type and all their bytes, and come back so after a delete', async () => {
  const home = withDatabase();
  const values = ["'); DROP TABLE message; --", 'a\0b', '日本🚀', 1_700_000_000_000, 1.5, null, new Uint8Array([0, 1])];
  await change(home, ...values.map((data, index) => insert('message', `v${index}`, { session_id: 's1', data })));
  const stored = () => home.sql(DB, "SELECT typeof(data) || ' ' || hex(data) AS cell FROM message WHERE id LIKE 'v%'");
  const types = ['text', 'text', 'text', 'integer', 'real', 'null', 'blob'];
  const hex = (value) =>
    Buffer.from(typeof value === 'number' ? `${value}` : (value ?? ''))
      .toString('hex')
      .toUpperCase();
  const expected = values.map((value, index) => ({ cell: `${types[index]} ${hex(value)}` }));
  expect(stored()).toEqual(expected);
  await change(home, { op: 'delete', table: 'project', key: { id: 'p1' } });
  expect(stored()).toEqual([]);
  await home.undo();
  expect(stored()).toEqual(expected);
});

test('many rows, in more blocks than one', async () => {
  const home = withDatabase();
  const before = home.snapshot();
  const data = 'x'.repeat(200);
  await change(home, ...Array.from({ length: 8000 }, (_, n) => insert('message', `n${n}`, { session_id: 's1', data })));
  expect(ids(home, 'message')).toHaveLength(8003);
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

test.each([
  ['a taken key', insert('session', 's1', {}), StalePlanError],
  ['a missing parent', insert('message', 'm9', { session_id: 'none' }), StalePlanError],
  ['a missing row', update('none', { title: 'x' }), StalePlanError],
  ['a changed row', { op: 'delete', table: 'session', key: { id: 's1' }, before: { seen: 4 } }, StalePlanError],
  ['an unknown table', insert('session"; --', 'x', {}), /no table session"; --/],
  ['an unknown column', insert('session', 'x', { colour: 1 }), /no column session\.colour/],
])('%s fails the whole plan', async (_, row, error) => {
  const home = withDatabase();
  const before = home.snapshot({ skip: [] });
  const changes = [home.create('file', 'x'), home.rows(DB, insert('project', 'p2', {})), home.rows(DB, row)];
  await expect(home.commit(changes)).rejects.toThrow(error);
  expect(home.snapshot({ skip: [] })).toEqual(before);
});

describe('undo', () => {
  test('leaves a row that was there before an insert if absent', async () => {
    const home = withDatabase();
    const before = home.snapshot();
    await change(home, insert('project', 'p1', { worktree: '/other' }, { ifAbsent: true }));
    expect(home.snapshot()).toEqual(before);
    await home.undo();
    expect(home.snapshot()).toEqual(before);
  });

  test('removes a row that the agent only touched, with its bookkeeping, in whatever order it went in', async () => {
    const home = withDatabase();
    const before = home.snapshot();
    const dependants = [
      { table: 'event', column: 'session_id', undo: 'delete' },
      { table: 'in_another_version', column: 'id', undo: 'refuse' },
    ];
    await change(home, insert('message', 'm9', { session_id: 's9' }), insert('session', 's9', {}, { dependants }));
    home.sql(DB, "UPDATE session SET seen = 77 WHERE id = 's9'");
    home.sql(DB, "INSERT INTO event VALUES ('s9', 'opened')");
    await home.undo();
    expect(home.snapshot()).toEqual(before);
  });

  test.each([
    ["INSERT INTO session (id, project_id) VALUES ('own', 'p2')", ['own', 's1', 's2']],
    ["INSERT INTO folder VALUES ('p2', '/work')", ['s1', 's2']],
  ])('keeps a project after %s', async (use, sessions) => {
    const home = withDatabase();
    const dependants = [{ table: 'session', column: 'project_id', undo: 'keep' }];
    await change(home, insert('project', 'p2', {}, { dependants }), insert('session', 's9', { project_id: 'p2' }));
    home.sql(DB, use);
    await home.undo();
    expect([ids(home, 'project'), ids(home, 'session')]).toEqual([['p1', 'p2'], sessions]);
  });

  test('refuses to take turns from the middle of a session that has gone on', async () => {
    const home = withDatabase();
    const before = home.snapshot();
    const touch = update('s1', { seen: 9 }, { dependants: messages('refuse') });
    await change(home, touch, insert('message', 'm8', { session_id: 's1' }));
    home.sql(DB, "INSERT INTO message VALUES ('m9', 's1', 'next')");
    await expect(home.undo()).rejects.toThrow('s1 has new rows in message');
    home.sql(DB, "DELETE FROM message WHERE id = 'm9'");
    await home.undo();
    expect(home.snapshot()).toEqual(before);
  });

  test("restores our columns, keys too, and keeps the agent's", async () => {
    const home = withDatabase();
    home.sql(DB, "INSERT INTO folder VALUES ('p1', '/old')");
    const rekey = { op: 'update', table: 'folder', key: { project_id: 'p1', path: '/old' }, values: { path: '/new' } };
    await change(home, update('s1', { title: 'ours', seen: 9 }), rekey);
    home.sql(DB, "UPDATE session SET title = 'renamed' WHERE id = 's1'");
    await home.undo();
    expect(home.sql(DB, "SELECT title, seen, seen_ms, path FROM session, folder WHERE id = 's1'")).toEqual([
      { title: 'renamed', seen: 5, seen_ms: 5123, path: '/old' },
    ]);
  });

  test('brings back equal rows of a table without a key', async () => {
    const home = withDatabase();
    home.sql(DB, "INSERT INTO event VALUES ('s1', 'a'), ('s2', 'b'), ('s1', 'a')");
    const before = home.snapshot();
    await change(home, { op: 'delete', table: 'event', key: { session_id: 's1' } });
    expect(home.sql(DB, 'SELECT data FROM event')).toEqual([{ data: 'b' }]);
    await home.undo();
    expect(home.snapshot()).toEqual(before);
  });

  test('does not overwrite a deleted row that exists again', async () => {
    const home = withDatabase();
    await change(home, { op: 'delete', table: 'session', key: { id: 's1' } });
    home.sql(DB, "INSERT INTO session (id, title) VALUES ('s1', 'again')");
    await expect(home.undo()).rejects.toThrow('session s1 exists again');
  });
});

describe('a database that the plan creates', () => {
  async function created() {
    const home = new Home(scratch());
    const create = { kind: 'create', path: home.path(DB), staged: withDatabase().path(DB) };
    await home.commit([create, home.rows(DB, insert('project', 'p2', {}))]);
    expect(ids(home, 'project')).toEqual(['p1', 'p2']);
    return home;
  }

  test('is removed by undo if nothing has used it', async () => {
    const home = await created();
    await home.undo();
    expect(Object.keys(home.snapshot())).toEqual(['']);
  });

  test('otherwise only loses our rows', async () => {
    const home = await created();
    home.sql(DB, "INSERT INTO project VALUES ('p3', '/own')");
    await home.undo();
    expect(ids(home, 'project')).toEqual(['p1', 'p3']);
  });
});

test('long text keeps its type and bytes through a change and its undo, also where they are not UTF-8', async () => {
  const home = withDatabase();
  const utf8 = Buffer.concat([Buffer.from('日本\0'.repeat(500)), Buffer.of(0xff)]);
  const stored = () => home.sql(DB, "SELECT typeof(data) AS type, hex(data) AS hex FROM message WHERE id = 'long'");
  const expected = [{ type: 'text', hex: utf8.toString('hex').toUpperCase() }];
  await change(home, insert('message', 'long', { session_id: 's1', data: { utf8 } }));
  expect(stored()).toEqual(expected);
  const row = { table: 'message', key: { id: 'long' }, before: { data: { utf8 } } };
  for (const edit of [{ op: 'delete' }, { op: 'update', values: { data: 'é'.repeat(2000) } }]) {
    await change(home, { ...row, ...edit });
    expect(stored()).not.toEqual(expected);
    await home.undo();
    expect(stored()).toEqual(expected);
  }
});

test('an undo whose plan did not try the rows refuses in the same words, and changes nothing', async () => {
  const home = withDatabase();
  await home.commit([home.create('file', 'x'), home.rows(DB, insert('session', 's9', {}))]);
  home.sql(DB, "INSERT INTO message VALUES ('m9', 's9', 'next')");
  const before = home.snapshot();
  const plan = planUndo(home.host, undefined, { tryRows: false });
  expect(plan.conflicts).toEqual([]);
  await expect(undo(home.host, plan)).rejects.toThrow(/would discard.*\n.*session s9 has new rows in message/);
  expect(home.snapshot()).toEqual(before);
});
