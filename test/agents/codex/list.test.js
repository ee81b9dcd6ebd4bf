import { appendFileSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { markers } from '../../support/codex/handover.js';
import {
  compress,
  createIndex,
  event,
  index,
  item,
  message,
  spawnedBy,
  sql,
  turn,
  writeRollout,
} from '../../support/codex/rollouts.js';
import { jsonLines, machine, parseLines } from '../../support/machine.js';

const list = ({ host }) => adapter.store.list(host, () => true);
const turns = (words, options) => words.flatMap((word) => turn([word, 'ok'], options));
const upTo = (thread, count) => ({ ...thread, records: 1 + count * turn(['', '']).length });

function transcript(alex, id) {
  const [file] = adapter.store.files(
    alex.host,
    list(alex).find((session) => session.id === id),
  );
  return Buffer.concat([...file.read()]).toString();
}

test('lists plain, compressed, archived and legacy threads by their first typed prompt, without subagents', async () => {
  const alex = machine();
  const context = item(message('user', ['# AGENTS.md instructions for /x', '<environment_context>']));
  const { id } = writeRollout(alex, [context, ...turns(['Plain'])]);
  await compress(writeRollout(alex, turns(['Compressed'])));
  writeRollout(alex, turns(['Archived']), { folder: 'archived_sessions' });
  writeRollout(alex, turns(['Legacy'], { legacy: true }), { legacy: true, cwd: '\\\\?\\C:\\work\\app' });
  writeRollout(alex, turns(['Subagent']), { header: spawnedBy(id) });
  const review = writeRollout(alex, turns(['Review']), { header: { source: { subagent: 'review' } } });
  writeRollout(alex, turns(['Orphan']), { header: spawnedBy(crypto.randomUUID()) });
  const projects = Object.fromEntries(list(alex).map(({ title, project }) => [title, project]));
  const here = alex.project;
  expect(projects).toEqual({ Plain: here, Compressed: here, Archived: here, Orphan: here, Legacy: 'C:\\work\\app' });
  expect(adapter.store.strays(alex.host)).toEqual([review.path]);
});

test('an indexed thread is listed without opening its rollout, in its latest directory', () => {
  const alex = machine();
  createIndex(alex);
  const thread = writeRollout(alex, []);
  index(alex, thread, { cwd: '/later', name: 'Its name' });
  index(alex, { id: crypto.randomUUID(), path: '/gone' });
  writeFileSync(thread.path, 'unreadable');
  expect(list(alex)).toMatchObject([{ id: thread.id, project: '/later', title: 'Its name' }]);
});

test('the last name counts, unless it is a prompt cut short', () => {
  const alex = machine();
  const [named, cut] = ['First', 'Use the key abcdefgh'].map((prompt) => writeRollout(alex, turns([prompt])).id);
  const names = [
    [named, 'Old'],
    [named, 'New'],
    [cut, 'Use the key abcd…'],
  ];
  alex.write('.codex/session_index.jsonl', jsonLines(names.map(([id, thread_name]) => ({ id, thread_name }))));
  expect(
    list(alex)
      .map(({ title }) => title)
      .sort(),
  ).toEqual(['New', 'Use the key abcdefgh']);
});

test('a damaged index or rollout hides no other thread', () => {
  const alex = machine();
  const { id } = writeRollout(alex, turns(['Fine']));
  const broken = writeRollout(alex, turns(['Broken']));
  renameSync(broken.path, `${broken.path}.zst`);
  alex.write('.codex/state_5.sqlite', 'not a database'.repeat(100));
  expect(list(alex)).toMatchObject([{ id }]);
  expect(adapter.upkeep.diagnose(alex.host).problems).toMatchObject([
    { message: expect.stringContaining('state_5') },
    { session: broken.id },
  ]);
});

test('honours CODEX_HOME and CODEX_SQLITE_HOME', () => {
  const alex = machine();
  createIndex(alex);
  index(alex, writeRollout(alex, turns(['Prompt'])), { name: 'From the index' });
  renameSync(join(alex.home, '.codex/state_5.sqlite'), join(alex.temp, 'state_5.sqlite'));
  renameSync(join(alex.home, '.codex'), join(alex.home, 'elsewhere'));
  const env = { CODEX_HOME: join(alex.home, 'elsewhere/'), CODEX_SQLITE_HOME: alex.temp };
  expect(list({ host: { ...alex.host, env } })).toMatchObject([{ title: 'From the index' }]);
});

test('a fork of a fork takes the start of each ancestor, compressed or not', async () => {
  const alex = machine();
  const root = writeRollout(alex, turns(['ROOT-1', 'ROOT-2']));
  const middle = writeRollout(alex, turns(['MIDDLE-1', 'MIDDLE-2']), { base: upTo(root, 1) });
  const { id } = writeRollout(alex, turns(['LEAF']), { base: upTo(middle, 1) });
  await compress(root);
  const text = transcript(alex, id);
  expect(markers(text)).toEqual(['ROOT-1', 'MIDDLE-1', 'LEAF']);
  expect(parseLines(text).filter(({ type }) => type === 'session_meta')).toMatchObject([{ payload: { id } }]);
  expect(text).not.toContain('history_base');
});

test('a reverted thread is listed once, with the branch that the index names', () => {
  const alex = machine();
  const first = writeRollout(alex, turns(['KEPT', 'UNDONE']));
  const reverts = ['LEFT', 'RIGHT'].map((word) =>
    writeRollout(alex, turns([word]), { id: first.id, base: upTo(first, 1) }),
  );
  expect(list(alex)).toHaveLength(1);
  expect(transcript(alex, first.id)).not.toContain('UNDONE');
  expect(adapter.store.openTranscript(first.path).path).toBe(list(alex)[0].path);
  createIndex(alex);
  for (const [at, word] of ['LEFT', 'RIGHT'].entries()) {
    sql(alex, 'DELETE FROM threads');
    index(alex, { id: first.id, path: `/another/home/${reverts[at].path.split('/').at(-1)}.zst` });
    expect(markers(transcript(alex, first.id))).toEqual(['KEPT', word]);
  }
});

test('a legacy thread loses the turns that were rolled back', () => {
  const alex = machine();
  const legacy = (...words) => turns(words, { legacy: true });
  const back = (num_turns) => event('thread_rolled_back', { num_turns });
  const records = [
    ...legacy('KEPT-1', 'GONE-1', 'GONE-2'),
    back(1),
    ...legacy('GONE-3'),
    back(2),
    ...legacy('KEPT-2', 'GONE-4'),
    back(1),
  ];
  const text = transcript(alex, writeRollout(alex, records, { legacy: true }).id);
  expect(markers(text)).toEqual(['KEPT-1', 'KEPT-2']);
  expect(parseLines(text).filter(({ type }) => type !== 'undone')).toHaveLength(1 + legacy('', '').length);
});

test('a fork whose parent is gone shares its own turns, and says what is missing', async () => {
  const alex = machine();
  const parent = writeRollout(alex, turns(['PARENT']));
  const { id } = writeRollout(alex, turns(['FORK']), { base: upTo(parent, 1) });
  rmSync(parent.path);
  const { stdout } = await alex.baton(['share', id, '--yes', '--out', join(alex.root, 'bundle')]);
  expect(stdout).toMatch(/missing parent rollout[\s\S]*1 turn\b/);
});

test('a BOM, CRLF, blank lines and a torn line change nothing', () => {
  const alex = machine();
  const parent = writeRollout(alex, turns(['FIRST', 'LATER']));
  const fork = writeRollout(alex, turns(['FORK']), { base: upTo(parent, 1) });
  const clean = transcript(alex, fork.id);
  for (const { path } of [parent, fork]) {
    writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n\r\n')}`);
    appendFileSync(path, '{"timestamp":"20');
  }
  // The parent's torn line lies past the fork, so only the fork's own is marked.
  expect(transcript(alex, fork.id)).toBe(`${clean}damaged\n`);
  expect(
    list(alex)
      .map(({ title }) => title)
      .sort(),
  ).toEqual(['FIRST', 'FORK']);
});

test('opens a rollout by its path, with the parent that lies beside it', () => {
  const alex = machine();
  const parent = writeRollout(alex, turns(['PARENT']), { folder: '../saved' });
  const fork = writeRollout(alex, turns(['FORK']), { base: upTo(parent, 1), folder: '../saved' });
  const session = adapter.store.openTranscript(fork.path);
  expect(session).toMatchObject({ id: fork.id, project: alex.project });
  expect(markers(Buffer.concat([...adapter.store.files(alex.host, session)[0].read()]).toString())).toEqual([
    'PARENT',
    'FORK',
  ]);
  expect(adapter.store.openTranscript(alex.write('other.jsonl', '{"type":"user"}\n'))).toBeUndefined();
});

test('doctor refiles a rollout that a first scan would miss, and names a fork whose parent is gone', async () => {
  const alex = machine();
  const stray = writeRollout(alex, turns(['STRAY']), { folder: 'sessions' });
  expect(await alex.json(['doctor', '--fix'])).toMatchObject({ problems: [] });
  const [{ path }] = list(alex);
  expect(path).toContain('/sessions/2027/01/02/');
  const { id } = writeRollout(alex, turns(['FORK']), { base: upTo({ ...stray, path }, 1) });
  rmSync(path);
  expect(adapter.upkeep.diagnose(alex.host).problems).toMatchObject([
    { session: id, message: expect.stringContaining('is gone') },
  ]);
});
