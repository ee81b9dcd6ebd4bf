import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openForChanges } from '../../../src/base/sqlite.ts';
import { land } from '../../../src/index.ts';
import { store as claude } from '../../support/agents/claude.js';
import { store } from '../../support/agents/opencode.js';
import { repacked } from '../../support/bundles.js';
import { fakeSecret, machine, PNG } from '../../support/machine.js';
import {
  addMessages,
  assistant,
  DATA,
  databaseOf,
  insert,
  messagesOf,
  newId,
  sessionRow,
  sql,
  tool,
  user,
  withDatabase,
  writeSession,
} from '../../support/opencode-database.js';
import { bundleOf, handOver, pair, textsOf, undoLast } from './support.js';

const TURN = [user('Hello'), assistant('Hi')];
const TIMES = { time_created: 1, time_updated: 1 };

describe('the project is that of the receiver', () => {
  const sha1 = (text) => createHash('sha1').update(text).digest('hex');
  async function placeIn(setUp, below = '') {
    const { alex, sam } = pair();
    const dir = join(sam.project, below);
    mkdirSync(dir, { recursive: true });
    const expected = await setUp(sam);
    const id = writeSession(alex, TURN, { project_id: 'senders' });
    await handOver(alex, sam, id, { dir });
    return { sam, expected, row: sessionRow(sam, id) };
  }

  test.each([
    ['git@example.com:acme/dashboard.git', 'example.com/acme/dashboard'],
    ['ssh://git@Example.COM:2222/Acme/Dashboard.git/', 'example.com/Acme/Dashboard'],
    ['https://kim@example.com/acme/dashboard/', 'example.com/acme/dashboard'],
  ])('by its origin %s', async (remote, name) => {
    const { sam, row } = await placeIn(async ({ git }) => {
      await git(['init']);
      await git(['remote', 'add', 'origin', remote]);
    }, 'packages/ui');
    expect(row).toMatchObject({ project_id: sha1(`git-remote:${name}`), path: 'packages/ui' });
    expect(sql(sam, 'SELECT worktree, vcs FROM project')).toEqual([{ worktree: sam.project, vcs: 'git' }]);
  });

  test.each(['the root commit', 'the id that opencode cached'])('by %s where the origin is local', async (source) => {
    const { row, expected } = await placeIn(async ({ git, project }) => {
      await git(['init']);
      await git(['remote', 'add', 'origin', '/srv/app.git']);
      await git(['commit', '--allow-empty', '-m', 'First']);
      if (source === 'the root commit') return git(['rev-parse', 'HEAD']);
      writeFileSync(join(project, '.git/opencode'), 'cached\n');
      return 'cached';
    });
    expect(row).toMatchObject({ project_id: expected, path: '' });
  });

  test('and global outside a repository', async () => {
    const { sam, row } = await placeIn(() => {});
    expect(row).toMatchObject({ project_id: 'global', directory: sam.project, path: sam.project.slice(1) });
  });

  test('with forward slashes on Windows', async () => {
    const { alex, sam } = pair();
    const id = writeSession(alex, [user(`See ${alex.project}/a.ts`)]);
    await handOver(alex, sam, id, { targetOs: 'windows', dir: 'D:\\code\\web' });
    expect(sessionRow(sam, id)).toMatchObject({ directory: 'D:/code/web', path: null });
    expect(textsOf(messagesOf(sam, id))).toEqual(['See D:\\code\\web\\a.ts']);
    const kim = machine('kim');
    store.prepare(kim);
    await handOver(sam, kim, id);
    expect(textsOf(messagesOf(kim, id))).toEqual([`See ${kim.project}/a.ts`]);
  });
});

describe('the model is one that the receiver has', () => {
  const recent = (sam) =>
    sam.write('.local/state/opencode/model.json', '{"recent":[{"providerID":"r","modelID":"1"}]}');
  const configured = (sam) => sam.write('.config/opencode/opencode.jsonc', '\uFEFF{ // Mine\r\n"model": "c/a/b", }');
  const inProject = (sam) => sam.write('dev/web/opencode.json', '{"model":"p/1"}');
  const used = (sam) => writeSession(sam, TURN, { model: { id: '1', providerID: 'u' } });

  test.each([
    ['u/1', [used], {}],
    ['r/1', [used, recent], {}],
    ['c/a/b', [recent, configured], {}],
    ['p/1', [configured, inProject], {}],
    ['x/y/z', [configured], { model: 'x/y/z' }],
    ['c/big', [configured], { model: 'big' }],
    ['x/y/z', [], { provider: 'x', model: 'y/z' }],
    ['r/1', [recent, configured], { provider: 'r' }],
  ])('%s', async (expected, steps, settings) => {
    const { alex, sam } = pair();
    for (const step of steps) step(sam);
    const id = writeSession(alex, TURN, { model: { id: 'large', providerID: 'theirs' } });
    await handOver(alex, sam, id, { settings });
    const model = JSON.parse(sessionRow(sam, id).model);
    expect(`${model.providerID}/${model.id}`).toBe(expected);
    expect(messagesOf(sam, id)[1].providerID).toBe('theirs');
  });

  test('or the user is told to name one', async () => {
    const { alex, sam } = pair();
    const bundle = await bundleOf(alex, { ids: [writeSession(alex, TURN)] });
    await expect(land(bundle, { host: sam.host, settings: { model: 'big' } })).rejects.toThrow('PROVIDER/MODEL');
    expect((await land(bundle, { host: sam.host })).notes.join()).toContain('needs --model');
  });
});

describe('times', () => {
  const at = (created, message) => ({ ...message, time: { created, completed: created } });

  test('are whole, never in the future, and recent enough for --continue', async () => {
    const { alex, sam } = pair();
    const ahead = Date.now() + 3_600_000;
    const messages = [at(1000.5, user('1')), at(ahead, assistant('2', { id: 'msg_z' })), at(ahead + 1, user('3'))];
    const id = writeSession(alex, messages, { time_created: 5.5 });
    sql(alex, 'UPDATE session SET time_updated = 2000');
    const start = Date.now();
    await handOver(alex, sam, id);
    const landed = messagesOf(sam, id);
    expect(textsOf(landed)).toEqual(['1', '2', '3']);
    const columns = sql(sam, 'SELECT time_created FROM message ORDER BY 1').map((row) => row.time_created);
    expect(landed.map(({ time }) => time.created)).toEqual(columns);
    expect(columns.every((time) => Number.isInteger(time) && time < start)).toBe(true);
    expect(sessionRow(sam, id).time_created).toBe(5);
    expect(sessionRow(sam, id).time_updated).toBeGreaterThanOrEqual(start);
    expect(await handOver(alex, sam, id)).toMatchObject({ status: 'unchanged' });
  });

  test("keep added turns last when the sender's clock is behind", async () => {
    const { alex, sam } = pair();
    const id = writeSession(alex, [at(9000, user('1'))]);
    await handOver(alex, sam, id);
    sql(sam, 'UPDATE message SET time_created = 10');
    addMessages(sam, id, [at(20, user('2', { id: 'msg_0' }))]);
    await handOver(sam, alex, id);
    expect(textsOf(messagesOf(alex, id))).toEqual(['1', '2']);
    expect(await handOver(sam, alex, id)).toMatchObject({ status: 'unchanged' });
  });
});

test('a long part lands as text, with bytes that are not UTF-8 replaced', async () => {
  const { alex, sam } = pair();
  const long = '日本🚀 '.repeat(200);
  const id = writeSession(alex, [user(long), assistant(`${long}~`)]);
  const bundle = await repacked(await bundleOf(alex, { ids: [id] }), (entries) => {
    const entry = entries.find(({ name }) => name.endsWith('transcript.jsonl'));
    entry.text = Buffer.from(entry.text);
    entry.text[entry.text.lastIndexOf('~')] = 0xff;
  });
  await land(bundle, { host: sam.host });
  expect(textsOf(messagesOf(sam, id))).toEqual([long, `${long}\ufffd`]);
  const stored = sql(sam, "SELECT typeof(data) AS type, instr(CAST(data AS BLOB), x'ff') AS bad FROM part");
  expect(new Set(stored.map(({ type, bad }) => `${type} ${bad}`))).toEqual(new Set(['text 0']));
});

describe('a session with a subagent, todos and an overflow file', () => {
  function seed(alex, secret = fakeSecret()) {
    const [id, child, tail, holder] = ['ses', 'ses', 'msg', 'msg'].map(newId);
    const outputPath = alex.write(`${DATA}/tool-output/tool_1`, `${alex.project}/log ${secret}\n`);
    const image = { type: 'file', mime: 'image/png', url: `data:image/png;base64,${PNG}` };
    const attachments = [{ ...image, id: newId('prt'), sessionID: id, messageID: holder }];
    // Long parts land as bytes, unless they name something that gets a new id.
    const long = ' 日本'.repeat(200);
    const task = tool('task', {
      title: long,
      output: `<task id="${child}">`,
      metadata: { sessionId: child, parentSessionId: id },
    });
    const messages = [
      user('Begin', { id: tail }),
      assistant([task, tool('bash', { title: long, metadata: { outputPath }, attachments })], { id: holder }),
      user({ type: 'compaction', auto: true, tail_start_id: tail }),
      assistant('So far', { summary: true }),
    ];
    writeSession(alex, messages, { id });
    writeSession(alex, [user('Inspect'), assistant('Inspected')], { id: child, parent_id: id });
    addTodo(alex, id, 0, `Rotate ${secret}`);
    return { id, child };
  }
  function addTodo(owner, session_id, position, content) {
    const todo = { session_id, position, content, status: 'pending', priority: 'low', ...TIMES };
    withDatabase(owner, (run) => insert(run, 'todo', todo));
  }
  const todosOf = (owner) => sql(owner, 'SELECT content, status FROM todo ORDER BY position');

  test('travels whole, comes back with what was added, and is undone', async () => {
    const { alex, sam } = pair();
    const secret = fakeSecret();
    const { id, child } = seed(alex, secret);
    alex.write(`${DATA}/tool-output/tool_2`, "Another session's");
    await handOver(alex, sam, id);
    expect(sessionRow(sam, child)).toMatchObject({ parent_id: id, directory: sam.project });
    expect(messagesOf(sam, id)[1].parts[1].state.metadata.outputPath).toBe(join(sam.home, DATA, 'tool-output/tool_1'));
    expect(store.dump(sam).overflow).toMatch(new RegExp(`^${sam.project}/log \\[REDACTED:[^\\]]+\\]\n$`));

    const before = store.dump(alex);
    addMessages(sam, id, TURN);
    addMessages(sam, child, [user('Again')]);
    sql(sam, "UPDATE todo SET status = 'completed'");
    addTodo(sam, id, 1, 'Ship');
    expect(await handOver(sam, alex, id)).toMatchObject({ status: 'updated' });
    expect(textsOf(messagesOf(alex, child))).toEqual(['Inspect', 'Inspected', 'Again']);
    expect(todosOf(alex)).toEqual([
      { content: `Rotate ${secret}`, status: 'completed' },
      { content: 'Ship', status: 'pending' },
    ]);
    expect(store.dump(alex).overflow).toContain(secret);
    await undoLast(alex);
    expect(store.dump(alex)).toEqual(before);
  });

  test('forks with every reference pointing into the fork', async () => {
    const { alex, sam } = pair();
    const { id, child } = seed(alex);
    await handOver(alex, sam, id);
    for (const side of [alex, sam]) addMessages(side, id, TURN);
    const fork = await handOver(sam, alex, id);
    const [prompt, reply, compaction] = messagesOf(alex, fork.id);
    const [{ id: forkedChild }] = sql(alex, 'SELECT id FROM session WHERE parent_id = ?', fork.id);
    expect(forkedChild).not.toBe(child);
    expect(textsOf(messagesOf(alex, forkedChild))).toEqual(['Inspect', 'Inspected']);
    expect(reply.parentID).toBe(prompt.id);
    expect(reply.parts[0].state).toMatchObject({
      output: `<task id="${forkedChild}">`,
      metadata: { sessionId: forkedChild, parentSessionId: fork.id },
    });
    expect(reply.parts[1].state.attachments).toMatchObject([{ sessionID: fork.id, messageID: reply.id }]);
    expect(compaction.parts[0].tail_start_id).toBe(prompt.id);
    expect(await handOver(sam, alex, id)).toMatchObject({ id: fork.id, status: 'unchanged' });
    expect(await handOver(alex, sam, fork.id)).toMatchObject({ id: fork.id, status: 'new' });
  });

  test("adds to a fork's subagent what the original's has gained, once", async () => {
    const { alex, sam } = pair();
    const { id, child } = seed(alex);
    await handOver(alex, sam, id);
    for (const side of [alex, sam]) addMessages(side, id, TURN);
    const fork = await handOver(sam, alex, id);
    const [{ id: forkedChild }] = sql(alex, 'SELECT id FROM session WHERE parent_id = ?', fork.id);
    addMessages(sam, child, [user('Again')]);
    expect(await handOver(sam, alex, id)).toMatchObject({ id: fork.id, status: 'updated' });
    expect(await handOver(sam, alex, id)).toMatchObject({ id: fork.id, status: 'unchanged' });
    expect(textsOf(messagesOf(alex, forkedChild))).toEqual(['Inspect', 'Inspected', 'Again']);
    expect(textsOf(messagesOf(alex, child))).toEqual(['Inspect', 'Inspected']);
  });

  test("cannot add to another session by claiming its ids for a subagent's", async () => {
    const { alex, sam } = pair();
    const { id, child } = seed(alex);
    const [{ id: taken }] = messagesOf(alex, child);
    writeSession(sam, [user('Mine', { id: taken })], { id: child });
    const own = store.text(sam, child);
    await handOver(alex, sam, id);
    expect(store.text(sam, child)).toBe(own);
    const [{ id: landed }] = sql(sam, 'SELECT id FROM session WHERE parent_id = ?', id);
    expect(textsOf(messagesOf(sam, landed))).toEqual(['Inspect', 'Inspected']);
    expect(await handOver(alex, sam, id)).toMatchObject({ status: 'unchanged' });
  });

  test('writes no file that the bundle names outside its two folders', async () => {
    const { alex, sam } = pair();
    const bundle = await repacked(await bundleOf(alex, { ids: [seed(alex).id] }), (entries) => {
      const entry = entries.find(({ name }) => name.endsWith('tool_1'));
      entry.name = entry.name.replace('tool-output/tool_1', 'auth.json');
    });
    expect((await land(bundle, { host: sam.host })).leftOut).toMatchObject({ 'other files': 1 });
    expect(Object.keys(sam.snapshot()).join()).not.toContain('auth.json');
  });
});

test('a reply that was shared while it ran is completed by the next share', async () => {
  const { alex, sam } = pair();
  const running = tool('bash', { status: 'running', output: undefined });
  const id = writeSession(alex, [user('Go'), assistant(running, { time: { created: Date.now() }, finish: undefined })]);
  await handOver(alex, sam, id);
  withDatabase(alex, (run) => {
    const [, { id: message_id }] = run('SELECT id FROM message ORDER BY time_created');
    run(`UPDATE message SET data = json_set(data, '$.time.completed', time_created) WHERE id = ?`, message_id);
    run(`UPDATE part SET data = json_replace(data, '$.state.status', 'completed')`);
    insert(run, 'part', { id: 'prt_z', message_id, session_id: id, ...TIMES, data: { type: 'text', text: 'Ran' } });
  });
  expect(await handOver(alex, sam, id)).toMatchObject({ status: 'updated' });
  expect(messagesOf(sam, id)[1].parts).toMatchObject([{ state: { status: 'completed' } }, { text: 'Ran' }]);
  expect(await handOver(alex, sam, id)).toMatchObject({ status: 'unchanged' });
});

test('turns are not added behind an undo, where the next prompt would delete them', async () => {
  const { alex, sam } = pair();
  const id = writeSession(alex, TURN);
  await handOver(alex, sam, id);
  const [messageID] = addMessages(alex, id, TURN);
  sql(alex, 'UPDATE session SET revert = ?', JSON.stringify({ messageID }));
  expect(await handOver(sam, alex, id)).toMatchObject({ status: 'unchanged' });
  addMessages(sam, id, [user('Onward')]);
  const before = store.dump(alex);
  expect(await handOver(sam, alex, id)).toMatchObject({ status: 'pending', detail: expect.stringContaining('undone') });
  expect(store.dump(alex)).toEqual(before);
  sql(alex, 'UPDATE session SET revert = NULL');
  expect(await handOver(sam, alex, id)).toMatchObject({ status: 'forked' });
});

test('undo takes the events of an import along, and leaves a project that has other sessions by then', async () => {
  const { alex, sam } = pair();
  const id = writeSession(alex, TURN);
  await handOver(alex, sam, id);
  const other = writeSession(sam, TURN);
  withDatabase(sam, (run) => {
    insert(run, 'event_sequence', { aggregate_id: id, seq: 0 });
    insert(run, 'event', { id: 'e', aggregate_id: id });
  });
  await undoLast(sam);
  expect(sql(sam, 'SELECT id FROM session UNION ALL SELECT id FROM event')).toEqual([{ id: other }]);
});

describe('nothing is written', () => {
  test.each([
    ["INSERT INTO migration VALUES ('20990101000000_split_parts')", '20990101000000_split_parts'],
    ['ALTER TABLE part RENAME COLUMN data TO body', 'part.data'],
    ['DROP TABLE todo', 'no table todo'],
  ])('after %s', async (statement, name) => {
    const { alex, sam } = pair();
    sql(sam, statement);
    const before = store.dump(sam);
    await expect(handOver(alex, sam, writeSession(alex, TURN))).rejects.toThrow(name);
    expect(store.dump(sam)).toEqual(before);
  });

  test('while another program holds the write lock, though reading goes on', async () => {
    const { alex, sam } = pair();
    const bundle = await bundleOf(alex, { ids: [writeSession(alex, TURN)] });
    writeSession(sam, TURN);
    const other = openForChanges(databaseOf(sam));
    other.exec('BEGIN IMMEDIATE');
    expect(await sam.baton(['import', bundle, '--yes'])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('locked'),
    });
    expect(await sam.json(['sessions'])).toHaveLength(1);
    other.close();
    expect((await sam.json(['import', bundle])).sessions).toMatchObject([{ status: 'new' }]);
  });

  test('where opencode has yet to move its own history into a database', async () => {
    const [alex, sam] = [machine('alex'), machine('sam')];
    sam.write(`${DATA}/storage/session/global/ses_old.json`, '{}');
    sam.write('.opencode/bin/opencode', '');
    const before = sam.snapshot();
    const { status, detail } = await handOver(alex, sam, writeSession(alex, TURN));
    expect([status, detail]).toEqual(['pending', expect.stringContaining('older format')]);
    expect(sam.snapshot()).toEqual(before);
  });

  test('for opencode while it is not installed, and a repeat picks the session up', async () => {
    const [alex, sam] = [machine('alex'), machine('sam')];
    writeSession(alex, TURN);
    claude.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
    const bundle = await bundleOf(alex, { all: true });
    async function statuses() {
      const { sessions } = await land(bundle, { host: { ...sam.host, env: { ...sam.env, PATH: sam.temp } } });
      return Object.fromEntries(sessions.map(({ agent, status }) => [agent, status]));
    }
    expect(await statuses()).toEqual({ claude: 'new', opencode: 'pending' });
    expect(Object.keys(sam.snapshot()).join()).not.toContain('opencode');
    store.prepare(sam);
    expect(await statuses()).toEqual({ claude: 'unchanged', opencode: 'new' });
  });
});
