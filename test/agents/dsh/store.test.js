import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { decompress } from 'fzstd';
import { describe, expect, test } from 'vitest';
import { framesIn } from '../../../src/agents/dsh/frames.ts';
import { adapter } from '../../../src/agents/dsh/index.ts';
import { folderName } from '../../../src/agents/dsh/layout.ts';
import { convert, listSessions, moveProject } from '../../../src/index.ts';
import { filtered } from '../../../src/session/filtering.ts';
import * as claude from '../../support/agents/claude.js';
import {
  contextOf,
  continueSession,
  eventsOf,
  Log,
  logOf,
  started,
  store,
  text,
  writeSession,
} from '../../support/agents/dsh.js';
import { handOver, holdLock, itemsOf, packed, pair } from '../../support/handover.js';
import { fakeSecret, machine, PNG, parseLines } from '../../support/machine.js';

const simple = () => new Log().exchange('Hello', 'Hi');
const seenBy = (machine, id) =>
  contextOf(eventsOf(machine, id)).map(({ data }) => (data.message ?? data).content[0]?.text);
const problemsOn = ({ host }) => adapter.upkeep.diagnose(host).problems.map(({ message }) => message);
const HASH = createHash('sha256').update(Buffer.from(PNG, 'base64')).digest('hex');
const OBJECT = `.dsh/attachments/v1/objects/${HASH.slice(0, 2)}/${HASH}`;
const image = (hash) => ({
  type: 'image',
  attachment: { attachmentId: `sha256:${hash}`, mediaType: 'image/png', bytes: 69, width: 1, height: 1 },
});

describe('a shared session', () => {
  test('is only the conversation, under an empty system message, with its references intact', async () => {
    const [alex, sam] = pair(store);
    const secret = fakeSecret();
    const stream = [secret.slice(0, 20), secret.slice(20)].map((chunk) => ({ text: chunk }));
    const calls = [[{ command: `cd ${alex.project} && login ${secret}` }, 'ok']];
    const log = new Log()
      .exchange('One', `Use ${secret}`, { calls, stream })
      .exchange('Two', 'B')
      .compact('SUMMARY', 2);
    log.add('session/title', { title: 'Named', messageSeqs: [5], source: { kind: 'fallback' } });
    const id = writeSession(alex, log.exchange('Three', 'C'));
    const { leftOut } = await handOver(alex, sam, { ids: [id] });

    expect(leftOut).toMatchObject({ 'permission records': 3, 'injected messages': 3, 'request copies': 3 });
    const note = expect.stringContaining('placeholder for a secret');
    expect(seenBy(sam, id)).toEqual([undefined, 'SUMMARY', 'Two', 'B', 'Three', 'C', note]);
    const landed = store.text(sam, id);
    expect(landed).not.toMatch(/danger|SYSTEM-PROMPT|INJECTED|WHOLE-FILE|agentPreset/);
    for (const piece of [secret.slice(4, 20), secret.slice(20)]) expect(landed).not.toContain(piece);
    const dataOf = (type) => eventsOf(sam, id).find((event) => event.type === type).data;
    expect(dataOf('tool/call').arguments).toContain(`cd ${sam.project} && login [REDACTED:`);
    expect(dataOf('tool/call').arguments).toBe(dataOf('assistant/message').message.content[1].arguments);
    expect(dataOf('session/title')).toEqual({ title: 'Named', messageSeqs: [], source: { kind: 'user' } });

    expect(logOf(sam, id)).toBe(join(sam.home, '.dsh/sessions', folderName(sam.project), id, 'session.v4.jsonl.zstd'));
    const [first] = framesIn(logOf(sam, id));
    expect(parseLines(Buffer.from(decompress(first)).toString())).toEqual([
      { type: 'session', version: 4, id, createdAt: 1, cwd: sam.project, isSeeded: false, delegationDepth: 0 },
    ]);
    const [once] = adapter.store.files(sam.host, adapter.store.list(sam.host, () => true)[0]);
    expect(Buffer.concat([...filtered(adapter, once).read()]).toString()).toBe(landed.replace(/.*baton-note.*\n/, ''));
  });

  test('comes back with a compaction that covers what only the sender has', async () => {
    const [alex, sam] = pair(store);
    const id = writeSession(alex, simple().exchange('Two', 'B'));
    await handOver(alex, sam, { ids: [id] });
    continueSession(alex, id, (log) => log.add('permission/preset', { preset: 'mine' }));
    continueSession(sam, id, (log) =>
      log
        .exchange('Three', 'C', { calls: [[{}, 'out']] })
        .compact('SUMMARY')
        .exchange('Four', 'D'),
    );
    const before = readFileSync(logOf(alex, id));
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ status: 'updated' }]);
    expect(seenBy(alex, id)).toEqual(['SYSTEM-PROMPT', 'INJECTED-MEMORY', 'SUMMARY', 'Four', 'D']);
    expect(readFileSync(logOf(alex, id)).subarray(0, before.length).equals(before)).toBe(true);
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ status: 'unchanged' }]);
  });

  test('keeps the end of its seed, and the number in a result that a fork made up', async () => {
    const [alex, sam] = pair(store);
    const log = new Log().exchange('One', 'A', { calls: [[{}, 'not started']] });
    const result = log.events.find(({ type }) => type === 'tool/result');
    result.data.message.id = `forked-tool-result-c1-${result.seq}`;
    log.add('session/end-seed', { inherited: true });
    const id = writeSession(alex, log, { isSeeded: true, parentSession: 'session-older' });
    await handOver(alex, sam, { ids: [id] });
    const landed = eventsOf(sam, id).find(({ type }) => type === 'tool/result');
    expect([landed.seq < result.seq, landed.data.message.id]).toEqual([true, `forked-tool-result-c1-${landed.seq}`]);
    store.addTurn(sam, id, ['Two', 'B']);
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ status: 'updated' }]);
    expect(eventsOf(alex, id).filter(({ type }) => type === 'session/end-seed')).toHaveLength(1);
  });

  test('loses reasoning only where it is signed', async () => {
    const [alex, sam] = pair(store);
    const reply = (thought) => [{ type: 'reasoning', text: thought }, text('A')];
    const log = new Log()
      .exchange('One', reply('PLAIN'))
      .exchange('Two', reply('SIGNED'), { source: { replayState: { signature: 'SEAL' } } });
    const id = writeSession(alex, log);
    expect((await handOver(alex, sam, { ids: [id] })).leftOut['reasoning blocks']).toBe(1);
    expect(store.text(sam, id).match(/PLAIN|SIGNED|SEAL/g)).toEqual(['PLAIN']);
  });

  test('brings its images, and says where one is gone', async () => {
    const [alex, sam] = pair(store);
    alex.write(OBJECT, Buffer.from(PNG, 'base64'));
    const id = writeSession(alex, new Log().exchange([image(HASH), image('0'.repeat(64))], 'Red'));
    await handOver(alex, sam, { ids: [id] });
    expect(contextOf(eventsOf(sam, id))[1].data.content).toEqual([
      image(HASH),
      text(expect.stringContaining('An image was here')),
    ]);
    expect(readFileSync(join(sam.home, OBJECT), 'base64')).toBe(PNG);
  });
});

test("one's own export keeps its state and its subagents, and only with --trust", async () => {
  const [alex, sam] = pair(store);
  const id = writeSession(alex, simple());
  const child = writeSession(alex, simple(), { origin: 'subagent', parentSession: id, delegationDepth: 1 });
  expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ id }]);
  await handOver(alex, sam, { all: true }, { trust: true });
  for (const each of [id, child]) expect(eventsOf(sam, each)).toEqual(eventsOf(alex, each));
  const [kim] = pair(store);
  await handOver(alex, kim, { all: true });
  expect([store.text(kim, id).includes('danger'), logOf(kim, child)]).toEqual([false, undefined]);
});

test('a conversion has the order that DSH checks for, a native compaction and sized images', async () => {
  const [alex] = pair(store);
  const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
  const { user, assistant } = claude;
  const records = [
    user('One'),
    assistant('A'),
    user('SUMMARY', { isCompactSummary: true }),
    user([text('Two'), picture]),
    assistant('B'),
  ];
  const source = claude.writeSession(alex, records);
  const [{ id }] = (await convert({ host: alex.host, ids: [source.id], to: 'dsh' })).sessions;
  const types = eventsOf(alex, id)
    .map(({ type }) => type)
    .join(' ');
  expect(types).toMatch(
    /^turn\/start step\/start system\/message user\/message .*turn\/end session\/title compaction\/start compaction\/summary user\/message compaction\/end turn\/start .* step\/end turn\/end$/,
  );
  expect(seenBy(alex, id)).toEqual([undefined, expect.stringContaining('SUMMARY'), 'Two', undefined, 'B']);
  expect(contextOf(eventsOf(alex, id))[3].data.content).toEqual([image(HASH)]);
});

test('reads a summary with what stays around it, and a title from the end of a long log', async () => {
  const [alex] = pair(store);
  const id = writeSession(alex, simple().exchange('Two', 'B').compact('SUMMARY', 2));
  expect((await itemsOf(alex, 'dsh', id)).at(-1)).toMatchObject({
    summary: 'SUMMARY',
    kept: [{ text: 'Two' }, { text: 'B' }],
  });
  store.addTurn(alex, id, ['Three', 'x'.repeat(50_000)]);
  for (const title of ['Old', 'New']) continueSession(alex, id, (log) => log.add('session/title', { title }));
  expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ title: 'New' }]);
});

describe('the store', () => {
  test('of plain logs gets a plain one, and is added to', async () => {
    const [alex, sam] = pair(store);
    writeSession(sam, simple(), { file: 'session.v4.jsonl' });
    const id = writeSession(alex, simple());
    await handOver(alex, sam, { ids: [id] });
    store.addTurn(alex, id, ['Two', 'B']);
    await handOver(alex, sam, { ids: [id] });
    expect(logOf(sam, id)).toMatch(/\.jsonl$/);
    expect(seenBy(sam, id)).toEqual([undefined, 'Hello', 'Hi', 'Two', 'B']);
  });

  test.each([
    ['was never set up', (sam) => rmSync(join(sam.home, '.dsh'), { recursive: true }), /Start it once/],
    ['shows no format', (sam) => rmSync(join(sam.home, '.dsh/profiles'), { recursive: true }), /which format/],
    ['is of a DSH between the two formats', (sam) => started(sam, 3), /writes format 3/],
    [
      'is of a newer DSH',
      (sam) => writeSession(sam, simple(), { file: 'session.v5.jsonl.zstd', version: 5 }),
      /Upgrade baton/,
    ],
    [
      'has the id in a broken log',
      (sam, id) => sam.write(`.dsh/sessions/--other--/${id}/session.v4.jsonl.zstd`, 'broken'),
      /cannot read/,
    ],
  ])('that %s gets nothing', async (_, spoil, reason) => {
    const [alex, sam] = pair(store);
    const id = writeSession(alex, simple());
    spoil(sam, id);
    const before = sam.snapshot();
    expect((await handOver(alex, sam, { ids: [id] })).sessions).toMatchObject([
      { status: 'pending', detail: expect.stringMatching(reason) },
    ]);
    expect(sam.snapshot()).toEqual(before);
  });

  test('gets no log that DSH would refuse, and nothing after a torn write', async () => {
    const [alex, sam] = pair(store);
    const log = simple();
    log.events[3] = { type: 'other', seq: 3, time: 1, data: {}, ignorable: true };
    const headless = writeSession(alex, log);
    expect(problemsOn(alex)).toEqual([expect.stringContaining('before any system message')]);
    expect((await handOver(alex, sam, { ids: [headless] })).sessions[0].detail).toContain('before any system message');

    const id = writeSession(alex, simple());
    await handOver(alex, sam, { ids: [id] });
    store.addTurn(sam, id, ['Two', 'B']);
    appendFileSync(logOf(alex, id), Buffer.from('28b52ffd04', 'hex'));
    expect((await handOver(sam, alex, { ids: [id] })).sessions[0].detail).toContain('torn');
  });

  test('is left alone while DSH holds a lock, but not for a lock file alone', async () => {
    const [alex, sam] = pair(store);
    const release = await holdLock(join(dirname(logOf(sam, writeSession(sam, simple()))), 'session.lock'));
    const bundle = await packed(alex, { ids: [writeSession(alex, simple())] });
    expect(await sam.baton(['import', bundle, '--yes'])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('DSH is running'),
    });
    await expect(
      moveProject({ host: { ...sam.host, cwd: sam.home }, source: sam.project, destination: 'moved' }),
    ).rejects.toMatchObject({ exitCode: 3 });
    await release();
    expect((await sam.json(['import', bundle])).sessions).toMatchObject([{ status: 'new' }]);
  });

  test('in SQLite, or an old generation, is named and not read', async () => {
    const alex = machine();
    alex.env.DSH_HOME = join(alex.home, 'elsewhere');
    const id = writeSession(alex, simple(), { file: 'session.v3.jsonl.zstd', version: 3 });
    cpSync(join(alex.home, '.dsh'), alex.env.DSH_HOME, { recursive: true });
    await expect(packed(alex, { ids: [id] })).rejects.toThrow(/format 3.*Open it once/);
    alex.write('elsewhere/sessions/.segments/sessions.sqlite', '');
    expect(await listSessions({ host: alex.host })).toEqual({
      sessions: [],
      problems: [expect.stringContaining('sessions.sqlite')],
    });
  });

  test('moves and removes every generation, and moves its workspace', async () => {
    const [alex] = pair(store);
    const log = simple();
    log.add('working-directory/change', { cwd: join(alex.project, 'api') });
    const id = writeSession(alex, simple(), { file: 'session.jsonl.zstd', version: 0 });
    writeSession(alex, log, { id });
    const to = join(alex.home, 'new');
    const workspaces = (...paths) => JSON.stringify({ tables: { workspaces: { ...paths.map((path) => ({ path })) } } });
    alex.write('.dsh/storages/workspace.json', workspaces(alex.project, `${alex.project}/api`, `${to}/api`));
    await moveProject({ host: alex.host, source: alex.project, destination: to });
    expect(readdirSync(join(alex.home, '.dsh/sessions'))).toEqual([folderName(to)]);
    expect(store.dump(alex).map((each) => parseLines(each)[0].cwd)).toEqual([to, to]);
    expect(store.dump(alex).join()).not.toContain(alex.project);
    expect(alex.read('.dsh/storages/workspace.json')).toBe(workspaces(to, `${alex.project}/api`, `${to}/api`));
    const folder = dirname(logOf(alex, id));
    await convert({ host: alex.host, ids: [id], to: 'claude', move: true });
    expect(existsSync(folder)).toBe(false);
  });

  test('has its mistakes named by doctor, and a misfiled session put right', async () => {
    const [alex] = pair(store);
    const id = writeSession(alex, simple());
    expect(problemsOn(alex)).toEqual([]);
    const [folder, copy] = [dirname(logOf(alex, id)), join(alex.home, '.dsh/sessions/--z--', id)];
    cpSync(folder, copy, { recursive: true });
    const strays = [
      alex.write('.dsh/sessions/--z--/a.jsonl', ''),
      logOf(alex, writeSession(alex, simple(), { file: 'session.v4.jsonl' })),
    ];
    expect(problemsOn(alex)).toEqual(
      [/no session's folder/, /is plain/, /in both/].map((words) => expect.stringMatching(words)),
    );
    for (const path of [folder, ...strays]) rmSync(path, { recursive: true });
    await alex.baton(['doctor', '--fix', '--yes']);
    expect([dirname(logOf(alex, id)), problemsOn(alex)]).toEqual([folder, []]);
  });
});

test.each([
  ['Log in with Summer-Holid', 'Log in with'],
  ['Log in', 'Log in'],
])('the fallback title "%s" travels without a word that it cuts', async (title, sent) => {
  const [alex, sam] = pair(store);
  const log = new Log().exchange('Log in\nwith Summer-Holiday!', 'Hi');
  log.add('session/title', { title, messageSeqs: [], source: { kind: 'fallback' } });
  const id = writeSession(alex, log);
  await handOver(alex, sam, { ids: [id], mask: ['Summer-Holiday!'] });
  expect(eventsOf(sam, id).find(({ type }) => type === 'session/title').data.title).toBe(sent);
  expect((await listSessions({ host: alex.host })).sessions[0].title).toBe('Log in with Summer-Holiday!');
});
