import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test } from 'vitest';
import { BusyError } from '../../src/base/errors.ts';
import { openDatabase, openForChanges } from '../../src/base/sqlite.ts';
import { scratch } from '../support/scratch.js';

function sample(name = 'agent.db') {
  const folder = scratch();
  const path = join(folder, name);
  const database = openDatabase(path);
  database.exec(
    'PRAGMA journal_mode = WAL; PRAGMA user_version = 3; CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)',
  );
  database.close();
  return { folder, path };
}

test('reading leaves the folder and the file as they were, even when it stops midway', () => {
  const { folder, path } = sample('50% #1 é.db');
  const before = readFileSync(path);
  const database = openDatabase(path, { readOnly: true });
  expect(database.prepare('SELECT n FROM t').iterate().next().value).toEqual({ n: 1 });
  expect(() => database.exec('DELETE FROM t')).toThrow(/readonly/);
  database.close();
  expect(readdirSync(folder)).toEqual(['50% #1 é.db']);
  expect(readFileSync(path)).toEqual(before);
});

test('a cursor outlives a garbage collection of its statement', async () => {
  setFlagsFromString('--expose-gc');
  const database = openDatabase(sample().path, { readOnly: true });
  onTestFinished(() => database.close());
  const rows = database.prepare('SELECT n FROM t').iterate();
  for (const n of [1, 2]) {
    expect(rows.next().value).toEqual({ n });
    await setImmediate();
    runInNewContext('gc')();
    await setImmediate();
  }
});

test('the schema and pragmas are those of the file', () => {
  const database = openDatabase(sample().path, { readOnly: true });
  expect(database.prepare('select name from sqlite_master').all()).toEqual([{ name: 't' }]);
  expect(database.prepare('PRAGMA user_version').get()).toEqual({ user_version: 3 });
  expect(database.prepare('PRAGMA table_info(t)').all()).toMatchObject([{ name: 'n' }]);
  expect(database.prepare('SELECT name FROM pragma_table_info(?)').all('t')).toEqual([{ name: 'n' }]);
  database.close();
});

test('a reader sees what a running agent has only put in the log', () => {
  const { path } = sample();
  const agent = openForChanges(path);
  onTestFinished(() => agent.close());
  agent.exec('INSERT INTO t VALUES (3)');
  const database = openDatabase(path, { readOnly: true });
  expect(database.prepare('SELECT count(*) AS n FROM t').get()).toEqual({ n: 3 });
  database.close();
});

test('a missing or damaged database is named, and none is made', () => {
  const folder = scratch();
  expect(() => openDatabase(join(folder, 'none.db'), { readOnly: true })).toThrow(/Cannot use the database .*none\.db/);
  expect(() => openForChanges(join(folder, 'none.db'))).toThrow(/none\.db/);
  expect(readdirSync(folder)).toEqual([]);
  writeFileSync(join(folder, 'text.db'), 'no database'.repeat(100));
  expect(() => openDatabase(join(folder, 'text.db'), { readOnly: true })).toThrow(/text\.db: file is not a database/);
});

test('a locked database is busy', () => {
  const { path } = sample();
  const [agent, database] = [openForChanges(path), openForChanges(path)];
  agent.exec('BEGIN IMMEDIATE');
  database.exec('PRAGMA busy_timeout = 1');
  expect(() => database.exec('BEGIN IMMEDIATE')).toThrow(BusyError);
  agent.close();
  database.close();
});
