import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { convert, listSessions, moveProject } from '../../../src/index.ts';
import {
  CHATS_KEY,
  createProfile,
  fieldsAt,
  itemOf,
  prompt,
  proto,
  reply,
  SUMMARIES_KEY,
  setItem,
  storeOf,
  textsAt,
} from '../../support/antigravity.js';
import { handOver, holdLock, packed, pair } from '../../support/handover.js';
import { machine } from '../../support/machine.js';
import { createDatabase, query, runSql } from '../../support/sqlite.js';

const [cli, app, ide] = ['cli', 'app', 'ide'].map(storeOf);
const chat = (store, on, title = 'Named') => store.write(on, [prompt('Hello'), reply('Hi')], { title });
const listIn = (profile) => Buffer.from(itemOf(profile, SUMMARIES_KEY) ?? '', 'base64');
const rowsOf = (store, on) => query(store.indexOf(on), 'SELECT * FROM conversation_summaries');
const titlesOn = async ({ host }) => (await listSessions({ host })).sessions.map(({ title }) => title);
const OTHER = proto({ 1: { 1: 'other', 2: { 1: 'Theirs', 2: 1, 99: 'UNKNOWN-FIELD' }, 5: 'UNKNOWN-FIELD' }, 3: 7 });
const FOLDER = '.gemini/antigravity-cli';

describe('the CLI', () => {
  test('gets the conversation in all four of its indexes, and loses it from all four', async () => {
    const [alex, sam] = pair(cli);
    const title = 'Say "é" \\ 😀';
    const id = chat(cli, alex, title);
    const cache = sam.write(`${FOLDER}/jetbox_summaries_proto.pb`, OTHER);
    const latest = sam.write(`${FOLDER}/cache/last_conversations.json`, '{"/other": "other"}');
    const { sessions } = await handOver(alex, sam, { ids: [id] });
    expect(sessions[0].resume).toEqual(['agy', '--conversation', id]);
    expect(rowsOf(cli, sam)).toMatchObject([
      {
        ...{ conversation_id: id, title, preview: 'Hello', step_count: 2, last_user_input_step_index: 0, status: '' },
        ...{ source: 'antigravity-cli', app_data_dir: 'antigravity-cli', project_id: 'default-cli-project' },
        last_modified_time: expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\+00:00$/),
        workspace_uris: JSON.stringify([pathToFileURL(sam.project).href]),
      },
    ]);
    expect(readFileSync(cache).subarray(0, OTHER.length)).toEqual(OTHER);
    expect([textsAt(readFileSync(cache), 1, 2, 1), fieldsAt(readFileSync(cache), 1, 2, 20)]).toEqual([
      ['Theirs', title],
      [17],
    ]);
    expect(sam.read(`${FOLDER}/annotations/${id}.pbtxt`)).toBe('title: "Say \\"é\\" \\\\ 😀"\n');
    expect(JSON.parse(readFileSync(latest))).toEqual({ '/other': 'other', [sam.project]: id });

    await convert({ host: sam.host, ids: [id], to: 'claude', move: true });
    expect([rowsOf(cli, sam), readFileSync(cache), JSON.parse(readFileSync(latest))]).toEqual([
      [],
      OTHER,
      { '/other': 'other' },
    ]);
    expect(JSON.stringify(cli.dump(sam))).not.toContain(id);
  });

  test("lists by the annotation's title, and leaves out subagents", async () => {
    const [alex] = pair(cli);
    alex.write(
      `${FOLDER}/annotations/${chat(cli, alex)}.pbtxt`,
      'last_user_view_time:{seconds:1} title:"caf\\303\\251 \\"\\u00e9\\""',
    );
    runSql(
      cli.indexOf(alex),
      'UPDATE conversation_summaries SET nesting_depth = 1 WHERE conversation_id = ?',
      chat(cli, alex),
    );
    expect(await titlesOn(alex)).toEqual(['café "é"']);
  });

  test('has every trace of a moved project re-keyed, and unknown fields kept', async () => {
    const [alex] = pair(cli);
    const id = chat(cli, alex);
    const entry = proto({ 1: { 1: id, 2: rowsOf(cli, alex)[0].raw_summary } });
    const cache = alex.write(`${FOLDER}/jetbox_summaries_proto.pb`, Buffer.concat([entry, OTHER]));
    alex.write(`${FOLDER}/cache/last_conversations.json`, JSON.stringify({ [alex.project]: id }));
    alex.write(`${FOLDER}/settings.json`, JSON.stringify({ trustedWorkspaces: [alex.project] }));
    alex.write(`${FOLDER}/history.jsonl`, `${JSON.stringify({ display: 'Hello', workspace: alex.project })}\n`);
    const counts = (path) =>
      [path, 'UNKNOWN-FIELD'].map((word) => JSON.stringify(cli.dump(alex)).split(word).length - 1);
    const [before, to] = [counts(alex.project), join(alex.home, 'a-longer-name'.repeat(12))];
    await moveProject({ host: alex.host, source: alex.project, destination: to });
    expect([counts(to), counts(alex.project)[0]]).toEqual([before, 0]);
    expect(textsAt(readFileSync(cache), 1, 2, 17, 7)).toEqual([pathToFileURL(to).href]);
  });
});

test('the desktop app gets a row of its own kind, also beside an IDE that was never set up', async () => {
  const [alex, sam] = pair(app);
  mkdirSync(ide.at(sam));
  const id = chat(app, alex);
  await handOver(alex, sam, { ids: [id] });
  expect(rowsOf(app, sam)).toMatchObject([
    { source: '', app_data_dir: 'antigravity', status: 'CASCADE_RUN_STATUS_IDLE', project_id: 'outside-of-project' },
  ]);
  expect(query(app.fileOf(sam, id), 'SELECT source FROM trajectory_meta')).toEqual([{ source: 1 }]);
});

describe('the IDE', () => {
  test.each([
    ['wrapped in an empty list', Buffer.alloc(0)],
    ['bare beside bare ones', OTHER],
  ])('gets a summary that is %s', async (_, list) => {
    const [alex, sam] = pair(ide);
    const [id, profile] = [chat(ide, alex), ide.indexOf(sam)];
    setItem(profile, SUMMARIES_KEY, list.toString('base64'));
    await handOver(alex, sam, { ids: [id] });
    expect(listIn(profile).subarray(0, list.length)).toEqual(list);
    const value = fieldsAt(listIn(profile), 1, 2).at(-1);
    const summary = list.length > 0 ? value : Buffer.from(textsAt(value, 1)[0], 'base64');
    expect([textsAt(summary, 1), fieldsAt(summary, 2), textsAt(summary, 17, 18)]).toEqual([['Named'], [2], []]);
    const entry = { sessionId: id, title: 'Named', lastModified: expect.any(Number), isStale: false };
    expect(JSON.parse(itemOf(profile, CHATS_KEY))).toEqual({ version: 1, entries: { [id]: entry } });
    rmSync(ide.at(sam, 'annotations'), { recursive: true });
    expect(await titlesOn(sam)).toEqual(['Named']);
  });

  test('with a custom profile is read and written there, and only there', async () => {
    const [alex, sam] = pair(ide);
    const id = chat(ide, alex);
    const [source, target] = [alex, sam].map(({ home }) => createProfile(join(home, 'profile/state.vscdb')));
    setItem(source, SUMMARIES_KEY, proto({ 1: { 1: id, 2: { 1: 'Custom', 2: 2 } } }).toString('base64'));
    expect(await alex.json(['sessions', '--source-state-db', '~/profile/state.vscdb'])).toMatchObject([
      { title: 'Custom' },
    ]);
    const bundle = await alex.pack(['share', id, '--source-state-db', source]);
    expect(await sam.baton(['import', bundle, '--yes', '--target-state-db', 'typo'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('There is no file'),
    });
    expect((await sam.json(['import', bundle, '--target-state-db', target])).sessions).toMatchObject([
      { title: 'Custom' },
    ]);
    expect(textsAt(listIn(target), 1, 1)).toEqual([id]);

    cli.prepare(sam);
    const [{ id: copy }] = (
      await sam.json(['convert', chat(cli, sam), '--to', 'antigravity-desktop', '--target-state-db', target])
    ).sessions;
    await sam.json(['convert', id, '--to', 'claude', '--move', '--source-state-db', target]);
    expect([textsAt(listIn(target), 1, 1), listIn(ide.indexOf(sam)).length]).toEqual([[copy], 0]);
  });

  test('has conversations that it does not list put back by doctor', async () => {
    const [alex] = pair(ide);
    const ids = [chat(ide, alex), chat(ide, alex)];
    setItem(ide.indexOf(alex), SUMMARIES_KEY, '');
    expect((await alex.baton(['doctor', '--fix', '--yes'])).stdout).toContain('does not list 2 conversations');
    expect(textsAt(listIn(ide.indexOf(alex)), 1, 1).sort()).toEqual(ids.sort());
  });
});

describe('nothing is written', () => {
  test.each([cli, ide])('into a store that its client has not set up', async (store) => {
    const [[alex], sam] = [pair(store), machine('sam')];
    expect((await handOver(alex, sam, { ids: [chat(store, alex)] })).sessions).toMatchObject([{ status: 'pending' }]);
    expect(existsSync(join(sam.home, '.gemini'))).toBe(false);
  });

  const alter = (sql) => (sam) => runSql(cli.fileOf(sam, chat(cli, sam)), sql);
  const replaceTable = (sam) => {
    runSql(cli.indexOf(sam), 'DROP TABLE conversation_summaries');
    createDatabase(
      cli.indexOf(sam),
      'CREATE TABLE conversation_summaries (conversation_id, title, step_count, last_modified_time, workspace_uris, tenant NOT NULL)',
    );
  };
  test.each([
    ['conversations are of a newer version', cli, alter('PRAGMA user_version = 2'), 1, /version is 2/],
    ['steps have other columns', cli, alter('ALTER TABLE steps RENAME step_payload TO body'), 1, /steps.step_payload/],
    ['the list requires an unknown value', cli, replaceTable, 1, /summaries.tenant/],
    ['the cache is not protobuf', cli, (sam) => sam.write(`${FOLDER}/jetbox_summaries_proto.pb`, '\n\x7f'), 1],
    ['the chat index is newer', ide, (sam) => setItem(ide.indexOf(sam), CHATS_KEY, '{"version":2,"entries":{}}'), 1],
    ['the summaries are not base64', ide, (sam) => setItem(ide.indexOf(sam), SUMMARIES_KEY, '{}'), 1],
    ['a presence lock is held', cli, (sam) => holdLock(sam.write(`${FOLDER}/presence/a.lock`, '')), 3],
    [
      'the daemon is alive',
      ide,
      (sam) => sam.write('.gemini/antigravity-ide/daemon/a.json', `{"pid":${process.pid}}`),
      3,
    ],
    ['the profile has a side file', ide, (sam) => writeFileSync(`${ide.indexOf(sam)}-shm`, ''), 3],
  ])('when %s', async (_, store, spoil, exitCode, reason = /not laid out as/) => {
    const [alex, sam] = pair(store);
    await spoil(sam);
    const before = sam.snapshot();
    const message = expect.stringMatching(exitCode === 3 ? /seems to be running/ : reason);
    await expect(handOver(alex, sam, { ids: [chat(store, alex)] })).rejects.toMatchObject({ exitCode, message });
    expect(sam.snapshot()).toEqual(before);
  });
});

test('a list that does not take the conversation is noticed, and the source of a conversion stays', async () => {
  const [alex] = pair(cli);
  ide.prepare(alex);
  const id = chat(ide, alex);
  createDatabase(
    cli.indexOf(alex),
    'CREATE TRIGGER lose AFTER INSERT ON conversation_summaries BEGIN DELETE FROM conversation_summaries; END',
  );
  await expect(convert({ host: alex.host, ids: [id], to: 'antigravity', move: true })).rejects.toThrow(
    /does not give it back/,
  );
  expect(ide.text(alex, id)).toContain('Hello');
});

test('a lock file and a marker that a crash left are no obstacle', async () => {
  const [alex, sam] = pair(cli);
  sam.write(`${FOLDER}/presence/a.lock`, '');
  sam.write(`${FOLDER}/daemon/a.json`, JSON.stringify({ pid: 2 ** 30 }));
  expect((await sam.json(['import', await packed(alex, { ids: [chat(cli, alex)] })])).sessions).toMatchObject([
    { status: 'new' },
  ]);
});
