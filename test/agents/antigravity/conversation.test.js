import { existsSync, readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { decodeSteps } from '../../../src/agents/antigravity/steps.ts';
import { ifDecodable, Message } from '../../../src/base/protobuf.ts';
import { openDatabase } from '../../../src/base/sqlite.ts';
import { convert, listSessions } from '../../../src/index.ts';
import { planUndo, undo } from '../../../src/journal/index.ts';
import * as claude from '../../support/agents/claude.js';
import { call, fieldsAt, prompt, proto, reply, step, storeOf, textsAt } from '../../support/antigravity.js';
import { handOver, itemsOf, packed, pair } from '../../support/handover.js';
import { fakeSecret } from '../../support/machine.js';
import { query, runSql } from '../../support/sqlite.js';

const store = storeOf('cli');
const rowsOf = (machine, id) => query(store.fileOf(machine, id), 'SELECT * FROM steps ORDER BY idx');
const decoded = (...steps) => [
  ...decodeSteps(
    steps.map(({ type, status, payload }) => ({
      step_type: type,
      status,
      step_payload: payload,
      metadata: null,
      others: 0,
    })),
  ),
];

test.each([
  ['a prompt in field 1', step(14, 19, { 1: 'A' }), { type: 'user', text: 'A' }],
  ['a desktop prompt in pieces', step(14, 19, { 3: [{ 1: 'A' }, { 1: 'B' }] }), { text: 'AB' }],
  ['an edited reply', reply('Old', { 8: 'New' }), { type: 'reply', text: 'New' }],
  [
    'a command',
    step(21, 28, { 23: 'ls', 26: { 1: 'out' } }, 7),
    { input: { CommandLine: 'ls' }, text: 'out', failed: true },
  ],
  ['an older command', step(21, 28, { 25: 'ls', 4: 'out', 5: 'err' }), { text: 'out\nerr' }],
  ['a file', step(8, 14, { 1: 'file:///a', 9: 'out' }), { input: { AbsolutePath: 'file:///a' }, text: 'out' }],
  ['a shell', step(112, 127, { 1: 'ls', 4: 'out' }), { text: 'out' }],
  ['an MCP call', step(38, 47, { 2: call('x', { a: 1 }), 8: 'out' }), { input: { Arguments: { a: 1 } }, text: 'out' }],
  ['a generic tool', step(132, 140, { 1: { 1: 'a', 2: '[1]' }, 2: { 1: 'out' } }), { input: { a: [1] }, text: 'out' }],
  ['text that is not UTF-8', step(14, 19, { 2: Buffer.of(0xff) }), { type: 'withheld', steps: 1 }],
  [
    'a cut payload',
    { ...prompt('Hello'), payload: prompt('Hello').payload.subarray(0, -2) },
    { type: 'withheld', steps: 1 },
  ],
])('decodes %s', (_, given, expected) => expect(decoded(given)).toMatchObject([expected]));

test('any bytes either decode and are kept as they are, or are refused', () => {
  const tagged = fc.array(fc.constantFrom(0, 1, 2, 8, 9, 10, 11, 12, 13, 18, 127, 128, 255), { maxLength: 12 });
  const check = (numbers) => {
    const bytes = Buffer.from(numbers);
    const message = ifDecodable(() => new Message(bytes));
    if (message) expect(message.map({ 1: (value) => value })).toEqual(bytes);
  };
  fc.assert(fc.property(tagged, check), { seed: 1, numRuns: 2000 });
});

test('what cannot be decoded stays on the machine and is counted, and results stay with their calls', async () => {
  const [alex, sam] = pair(store);
  const secret = fakeSecret();
  const id = store.write(alex, [
    step(14, 19, { 2: 'Go', 77: 'HIDDEN' }),
    reply('On it', {
      3: 'HIDDEN',
      4: 'HIDDEN',
      7: [call('list_dir', {}), call('run_command', { CommandLine: `cd ${alex.project}` })],
    }),
    step(98, 111, { 1: 'HIDDEN' }),
    step(9, 15, { 1: 'HIDDEN' }),
    step(21, 28, { 23: `cd ${alex.project}`, 21: { 1: `TOKEN=${secret}` } }),
    { type: 15, status: 5, payload: proto({ 1: 15, 4: 5 }) },
    reply('Done'),
  ]);
  runSql(store.fileOf(alex, id), 'UPDATE steps SET permissions = ? WHERE idx = 4', Buffer.from('HIDDEN'));
  runSql(store.fileOf(alex, id), 'INSERT INTO gen_metadata VALUES (0, ?, 1)', Buffer.from('HIDDEN'));
  alex.write(`.gemini/antigravity-cli/brain/${id}/task.md`, 'Plan');
  alex.write('.gemini/antigravity-cli/antigravity-oauth-token', JSON.stringify({ token: secret }));

  const { leftOut } = await handOver(
    alex,
    sam,
    { all: true },
    { trust: true, map: [`${alex.project}=${sam.project}`] },
  );
  expect(leftOut).toEqual({ 'undecodable steps': 2, 'undecodable fields': 3, 'reasoning blocks': 1 });
  expect(JSON.stringify(store.dump(sam))).not.toMatch(new RegExp(`HIDDEN|${secret}|oauth`));
  expect(readFileSync(store.at(sam, 'brain', id, 'task.md'), 'utf8')).toBe('Plan');
  const [, , listing, command, ...rest] = await itemsOf(sam, 'antigravity', id);
  expect(command).toMatchObject({ name: 'run_command', input: { CommandLine: `cd ${sam.project}` } });
  expect(rest).toMatchObject([
    { id: listing.id, text: expect.stringContaining('could not be carried over') },
    { id: command.id, text: expect.stringContaining('TOKEN=[REDACTED:') },
    { text: 'Done' },
  ]);
  expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ status: 'unchanged' }]);
});

test('a new database has the documented shape', async () => {
  const [alex, sam] = pair(store);
  const id = store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  await handOver(alex, sam, { ids: [id] });
  const path = store.fileOf(sam, id);
  expect(query(path, 'PRAGMA user_version')).toEqual([{ user_version: 1 }]);
  expect(query(path, "SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")).toHaveLength(9);
  const [meta] = query(path, 'SELECT * FROM trajectory_meta');
  expect(meta).toEqual({
    cascade_id: id,
    trajectory_id: expect.stringMatching(/^\w{8}-\w{4}-4/),
    trajectory_type: 4,
    source: 17,
  });
  expect(meta.trajectory_id).not.toBe(id);
  const [{ data }] = query(path, "SELECT data FROM trajectory_metadata_blob WHERE id = 'main'");
  const uri = pathToFileURL(sam.project).href;
  expect([[1, 1], [7], [6], [18]].flatMap((field) => textsAt(data, ...field))).toEqual([
    uri,
    uri,
    id,
    'default-cli-project',
  ]);
  const rows = rowsOf(sam, id);
  expect(rows).toMatchObject(
    [14, 15].map((step_type, idx) => ({ idx, step_type, status: 3, step_format: 0, has_subtrajectory: 0 })),
  );
  expect(rows.map(({ step_payload }) => [1, 4].flatMap((field) => fieldsAt(step_payload, field)))).toEqual([
    [14, 3],
    [15, 3],
  ]);
  expect([textsAt(rows[0].step_payload, 19, 2), textsAt(rows[1].step_payload, 20, 1)]).toEqual([['Hello'], ['Hi']]);
});

test('a return trip adds rows and touches none, and its undo refuses once the conversation went on', async () => {
  const [alex, sam] = pair(store);
  const id = store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  await handOver(alex, sam, { ids: [id] });
  store.addTurn(sam, id, ['More', 'Yes']);
  const before = rowsOf(alex, id);
  await handOver(sam, alex, { ids: [id] });
  expect(rowsOf(alex, id)).toEqual([
    ...before,
    expect.objectContaining({ idx: 3 }),
    expect.objectContaining({ idx: 4 }),
  ]);
  const [row] = query(store.indexOf(alex), 'SELECT * FROM conversation_summaries');
  expect([
    row.step_count,
    row.last_user_input_step_index,
    ...fieldsAt(row.raw_summary, 2),
    ...textsAt(row.raw_summary, 98),
  ]).toEqual([5, 3, 5, 'UNKNOWN-FIELD']);
  store.addTurn(alex, id, ['Further', 'Yes']);
  await expect(undo(alex.host, planUndo(alex.host))).rejects.toThrow(/new rows in steps/);
});

test('steps that are only in the write-ahead log are read, and such a conversation is not added to', async () => {
  const [alex, sam] = pair(store);
  const id = store.write(alex, [prompt('Hello')]);
  const client = openDatabase(store.fileOf(alex, id));
  onTestFinished(() => client.close());
  client
    .prepare('INSERT INTO steps (idx, step_type, status, step_payload) VALUES (1, 15, 3, ?)')
    .run(reply('LIVE').payload);
  expect(readFileSync(store.fileOf(alex, id), 'latin1')).not.toContain('LIVE');
  await handOver(alex, sam, { ids: [id] });
  expect(store.text(sam, id)).toContain('LIVE');
  store.addTurn(sam, id, ['More', 'Yes']);
  await expect(handOver(sam, alex, { ids: [id] })).rejects.toMatchObject({ exitCode: 3 });
});

test('a summary is converted to a prompt, and a conversation with no prompt does not land', async () => {
  const [alex, sam] = pair(store);
  const source = claude.writeSession(alex, [
    claude.user('One'),
    claude.assistant('A'),
    claude.user('SO-FAR', { isCompactSummary: true }),
  ]);
  const [{ id }] = (await convert({ host: alex.host, ids: [source.id], to: 'agy' })).sessions;
  expect(await itemsOf(alex, 'antigravity', id)).toContainEqual(
    expect.objectContaining({
      kind: 'message',
      role: 'user',
      text: expect.stringContaining('SO-FAR'),
    }),
  );
  const mute = store.write(alex, [reply('Hi')]);
  expect((await handOver(alex, sam, { ids: [mute] })).sessions).toMatchObject([{ status: 'pending' }]);
  expect(existsSync(store.fileOf(sam, mute))).toBe(false);
});

test.each([
  ['pb', /older format/],
  ['db', /is damaged/],
])('an unreadable .%s file is listed, named and never sent', async (ending, reason) => {
  const [alex] = pair(store);
  const id = crypto.randomUUID();
  alex.write(`.gemini/antigravity-cli/conversations/${id}.${ending}`, 'ciphertext');
  store.write(alex, [prompt('Hello')]);
  expect((await listSessions({ host: alex.host })).sessions).toHaveLength(2);
  await expect(packed(alex, { ids: [id] })).rejects.toThrow(reason);
  expect(await alex.json(['export', '--out', 'all'])).toMatchObject({
    sessions: [{}],
    notes: [expect.stringMatching(reason)],
  });
});
