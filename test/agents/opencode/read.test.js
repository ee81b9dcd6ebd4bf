import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/opencode/index.ts';
import { land, listSessions } from '../../../src/index.ts';
import { store as claude } from '../../support/agents/claude.js';
import { store } from '../../support/agents/opencode.js';
import { entangleBundle } from '../../support/bundles.js';
import { machine, PNG } from '../../support/machine.js';
import {
  assistant,
  DATA,
  databaseOf,
  insert,
  messagesOf,
  sql,
  tool,
  user,
  withDatabase,
  writeSession,
} from '../../support/opencode-database.js';
import { apply, handOver, pair, textsOf, undoLast } from './support.js';

const TURN = [user('Hello'), assistant('Hi')];
const listed = (host) => adapter.store.list(host, () => true);
const itemsOf = (host, session) => [...adapter.format.readConversation(adapter.store.files(host, session)[0])];

describe('listing', () => {
  test('leaves out subagents and sessions without a message', () => {
    const alex = machine();
    const id = writeSession(alex, TURN, { title: 'Root', time_archived: 1 });
    writeSession(alex, TURN, { parent_id: id });
    writeSession(alex, []);
    const bytes = '{"type":"text","text":"Hello"}{"type":"text","text":"Hi"}'.length;
    expect(listed(alex.host)).toMatchObject([{ id, title: 'Root', project: alex.project, bytes }]);
  });

  test('estimates sizes in a long history', () => {
    const alex = machine();
    const [large, small] = [TURN, TURN].map((turn) => writeSession(alex, turn));
    const copies = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
      INSERT INTO part SELECT id || i, message_id, session_id, 1, 1, data FROM n, part WHERE session_id = ?`;
    sql(alex, copies, large);
    const sizes = Object.fromEntries(listed(alex.host).map(({ id, bytes }) => [id, bytes]));
    expect(sizes[large] / sizes[small] / 12_001).toBeCloseTo(1);
    expect(Math.abs(sizes[small] - 57)).toBeLessThan(5);
  });

  test.each([
    ['moved/opencode/opencode.db', (home) => ({ XDG_DATA_HOME: join(home, 'moved') })],
    [`${DATA}/other.db`, () => ({ OPENCODE_DB: 'other.db' })],
    ['elsewhere.db', (home) => ({ OPENCODE_DB: join(home, 'elsewhere.db') })],
    [`${DATA}/opencode-nightly.db`, () => ({})],
  ])('finds the database at %s', async (path, envFor) => {
    const alex = machine();
    const id = writeSession(alex, TURN);
    renameSync(databaseOf(alex), alex.write(path, ''));
    const before = alex.snapshot();
    const { sessions } = await listSessions({ host: { ...alex.host, env: envFor(alex.home) } });
    expect(sessions).toMatchObject([{ id }]);
    expect(alex.snapshot()).toEqual(before);
  });

  test('of the other agents goes on when the database is broken', async () => {
    const alex = machine();
    alex.write(`${DATA}/opencode.db`, 'Not a database. '.repeat(100));
    claude.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
    const { sessions, problems } = await listSessions({ host: alex.host });
    expect(sessions).toMatchObject([{ agent: 'claude' }]);
    expect(problems).toEqual([expect.stringContaining('opencode.db')]);
  });
});

test('a row that is indented or damaged costs no other row', async () => {
  const { alex, sam } = pair();
  const id = writeSession(alex, [user(['One', 'Two', 'Three \u0000 é 🙂'])]);
  sql(alex, `UPDATE part SET data = ? WHERE data LIKE '%One%'`, '{\r\n "type": "text",\r\n "text": "One"\r\n}');
  sql(alex, `UPDATE part SET data = '{"type":"te' WHERE data LIKE '%Two%'`);
  await handOver(alex, sam, id);
  expect(textsOf(messagesOf(sam, id))).toEqual(['One', 'Three \u0000 é 🙂']);
});

test('a conversation is read with its tools, images, subagents and what each compaction kept', () => {
  const alex = machine();
  const image = { type: 'file', mime: 'image/png', url: `data:image/png;base64,${PNG}` };
  const compaction = (summary, tail_start_id, more) => [
    user({ type: 'compaction', auto: true, tail_start_id }),
    assistant(summary, { summary: true, ...more }),
  ];
  writeSession(alex, [
    user([{ type: 'text', text: 'Injected', synthetic: true }, image, 'One']),
    assistant([
      { type: 'reasoning', text: 'Hmm' },
      tool('task', { input: { prompt: 'Look' }, output: 'Seen', metadata: { sessionId: 'ses_c', diff: '@@' } }),
      tool('read', { status: 'error', output: undefined, error: 'No such file' }),
    ]),
    user('Two', { id: 'msg_two' }),
    ...compaction('Cut off', undefined, { error: { name: 'MessageAbortedError', data: { message: 'Aborted' } } }),
    ...compaction('First summary', 'msg_two'),
    user('Three'),
    ...compaction('Second summary', 'msg_two'),
    ...compaction('Third summary'),
  ]);
  expect(itemsOf(alex.host, listed(alex.host)[0])).toMatchObject([
    { kind: 'note', text: 'Injected' },
    { kind: 'image', role: 'user', mediaType: 'image/png', base64: PNG },
    { kind: 'message', role: 'user', text: 'One', time: expect.any(Number) },
    { kind: 'reasoning', text: 'Hmm' },
    { kind: 'call', name: 'task', input: { prompt: 'Look' } },
    { kind: 'result', text: 'Seen', failed: false, diff: '@@', subagent: 'children/ses_c.jsonl' },
    { kind: 'call', name: 'read' },
    { kind: 'result', text: 'No such file', failed: true },
    { kind: 'message', text: 'Two' },
    { kind: 'note', label: 'error', text: 'Aborted' },
    { kind: 'compaction', summary: 'First summary', kept: [{ text: 'Two' }] },
    { kind: 'message', text: 'Three' },
    { kind: 'compaction', summary: 'Second summary', kept: [{ text: 'Two' }, { text: 'Three' }] },
    { kind: 'compaction', summary: 'Third summary', kept: [] },
  ]);
});

test('a conversation that is written reads back the same, also as a file', () => {
  const items = [
    { kind: 'message', role: 'user', text: 'One' },
    { kind: 'image', role: 'user', mediaType: 'image/png', base64: PNG },
    { kind: 'message', role: 'assistant', text: 'Two' },
    { kind: 'compaction', summary: 'So far' },
    { kind: 'message', role: 'user', text: 'Three' },
  ].map((item) => ({ ...item, time: 1000 }));
  const alex = machine();
  const id = adapter.landing.deriveId('seed');
  const portable = items.map((item) => ({ ...item, id: crypto.randomUUID() }));
  const [log] = adapter.format.writeConversation({ id, title: 'Title', project: '/work/app', items: portable });
  const session = adapter.store.openTranscript(alex.write('written.jsonl', Buffer.concat([...log.read()])));
  expect(session).toMatchObject({ id, title: 'Title', project: '/work/app' });
  expect(itemsOf(alex.host, session)).toMatchObject(items);
});

describe('what `opencode export` prints', () => {
  const ids = { sessionID: 'ses_e', messageID: 'msg_a' };
  const exported = {
    info: { id: 'ses_e', slug: 'a-b', directory: '/home/kim/app', title: 'Exported', time: { created: 1, updated: 2 } },
    messages: [
      {
        info: { id: 'msg_a', sessionID: 'ses_e', role: 'user', time: { created: 1 } },
        parts: [{ id: 'prt_a', ...ids, type: 'text', text: 'See /home/kim/app/a.ts' }],
      },
    ],
  };
  const pretty = JSON.stringify(exported, null, 2);

  test.each([
    ['indented', pretty],
    ['on one line', JSON.stringify(exported)],
    ['with a BOM, blank lines and CRLF', `\uFEFF\n${pretty}\n\n`.replaceAll('\n', '\r\n')],
  ])('is read %s', (_, text) => {
    const alex = machine();
    const session = adapter.store.openTranscript(alex.write('session.json', text));
    expect(session).toMatchObject({ id: 'ses_e', title: 'Exported', project: '/home/kim/app', updatedAt: 2 });
    expect(itemsOf(alex.host, session)).toMatchObject([{ text: 'See /home/kim/app/a.ts' }]);
  });

  test('is refused when a pipe has cut it short, and other files are not taken for it', () => {
    const alex = machine();
    expect(() => adapter.store.openTranscript(alex.write('cut.json', pretty.slice(0, -40)))).toThrow('cut short');
    const others = ['', '{"info":{"title":"An API"}}', '{"type":"session","id":"0c1f","version":3}\n'];
    for (const text of others) expect(adapter.store.openTranscript(alex.write('other.json', text))).toBeUndefined();
  });

  test("lands from entangle's bundle in the receiver's paths", async () => {
    const { sam } = pair();
    const manifest = { schemaVersion: 2, kind: 'session', agent: 'opencode', source: { os: 'linux', home: '' } };
    const bundle = await entangleBundle(manifest, { 'agents/opencode/session.json': pretty });
    await land(bundle, { host: sam.host });
    expect(textsOf(messagesOf(sam, 'ses_e'))).toEqual([`See ${sam.project}/a.ts`]);
  });
});

test('removing a session takes its subagents and events, and undo brings them back', async () => {
  const alex = machine();
  const [id, other] = [TURN, TURN].map((turn) => writeSession(alex, turn));
  writeSession(alex, TURN, { parent_id: id });
  withDatabase(alex, (run) => {
    insert(run, 'event_sequence', { aggregate_id: id, seq: 0 });
    insert(run, 'event', { id: 'e', aggregate_id: id, data: 'A copy' });
  });
  const before = store.dump(alex);
  await apply(alex, (context) =>
    adapter.upkeep.remove(adapter.store.list(alex.host, (each) => each === id)[0], context),
  );
  expect(sql(alex, 'SELECT session_id AS id FROM part UNION SELECT id FROM event')).toEqual([{ id: other }]);
  await undoLast(alex);
  expect(store.dump(alex)).toEqual(before);
});
