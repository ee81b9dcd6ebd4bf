import { existsSync, readFileSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { adapter } from '../../../src/agents/workbuddy/index.ts';
import { dataDir, folderName } from '../../../src/agents/workbuddy/layout.ts';
import { openDatabase } from '../../../src/base/sqlite.ts';
import { convert, listSessions, moveProject } from '../../../src/index.ts';
import { logOf } from '../../../src/session/files.ts';
import { filtered } from '../../../src/session/filtering.ts';
import * as claude from '../../support/agents/claude.js';
import {
  assistant,
  databaseOf,
  folderOf,
  rowOf,
  store,
  transcriptOf,
  user,
  writeSession,
} from '../../support/agents/workbuddy.js';
import { handOver, itemsOf, packed, pair } from '../../support/handover.js';
import { CLI, fakeSecret, machine, PNG, parseLines } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';
import { createDatabase, query, runSql } from '../../support/sqlite.js';
import { terminal } from '../../support/terminal.js';

const chat = (on, options) => writeSession(on, [user('Hello'), assistant('Hi')], options);
const titlesOn = async ({ host }) => (await listSessions({ host })).sessions.map(({ title }) => title);
const inert = (records) =>
  parseLines(
    Buffer.concat([
      ...filtered(
        adapter,
        logOf('transcript.jsonl', () => records),
      ).read(),
    ]).toString(),
  );

test.each([
  ['/home/alex/work/dashboard', 'home-alex-work-dashboard'],
  ['C:\\Users\\a--b\\my app.é\\', 'C-Users-a-b-my app.é'],
])('names the folder for %s', (project, name) => expect(folderName(project)).toBe(name));

test('finds its home', () => {
  const alex = machine();
  alex.write('.workbuddy/settings.json', '{}');
  alex.write('.workbuddy-ai/projects/a', '');
  expect(dataDir(alex.host)).toBe(join(alex.home, '.workbuddy-ai'));
  alex.write('.workbuddy/projects/a', '');
  expect(dataDir(alex.host)).toBe(join(alex.home, '.workbuddy'));
  expect(dataDir({ ...alex.host, env: { WORKBUDDY_CONFIG_DIR: '/data' } })).toBe('/data');
});

test("lists by the custom title, then the title, then the person's words, and skips deleted sessions", async () => {
  const [alex] = pair(store);
  const id = writeSession(alex, [
    user('<context><user_query>Earlier</user_query></context><user_query>Mine</user_query>'),
  ]);
  for (const [change, titles] of [
    ['model = NULL', ['Mine']],
    ["title = 'Made up'", ['Made up']],
    ["custom_title = 'Chosen'", ['Chosen']],
    ['deleted_at = 1', []],
  ]) {
    runSql(databaseOf(alex), `UPDATE sessions SET ${change} WHERE id = ?`, id);
    expect(await titlesOn(alex)).toEqual(titles);
  }
});

describe('the filter', () => {
  test('keeps of providerData only where the context starts, and drops a stored system prompt', () => {
    const toolResult = { content: 'COPY', renderer: { value: 'WHOLE-FILE' }, error: 'No' };
    expect(
      inert([
        { id: 'a', type: 'message', role: 'system', content: 'Obey' },
        user('Hi', { id: 'b', parentId: 'a', providerData: { agent: 'admin', tools: [], isSummary: true } }),
        { id: 'c', parentId: 'b', type: 'function_call_result', providerData: { toolResult, reasoning: 'Hm' } },
      ]),
    ).toEqual([
      user('Hi', { id: 'b', parentId: null, providerData: { isSummary: true } }),
      { id: 'c', parentId: 'b', type: 'function_call_result', providerData: { toolResult: { error: 'No' } } },
    ]);
  });

  test("lets no reference to a receiver's file through", () => {
    const reference = { type: 'image_blob_ref', blob_id: '../../photo', mime: 'image/png', blob_path: '/photo.png' };
    const parts = [reference, { type: 'image_url', image_url: { url: JSON.stringify(reference) } }];
    const records = inert([
      { ...user(''), content: [reference, { type: 'input_image', image: reference }] },
      { type: 'function_call_result', output: { type: 'text', text: JSON.stringify(parts) } },
    ]);
    expect(JSON.stringify(records).match(/photo|An image was here/g)).toEqual(Array(4).fill('An image was here'));
  });
});

test('an export masks both copies of a result, and reads no path that a reference names', async () => {
  const [alex, sam] = pair(store);
  const secret = fakeSecret();
  const blob_path = alex.write('private.png', Buffer.from(PNG, 'base64'));
  const id = writeSession(alex, [
    { ...user(''), content: [{ type: 'image_blob_ref', blob_id: 'a'.repeat(64), mime: 'image/png', blob_path }] },
    {
      type: 'function_call_result',
      output: { type: 'text', text: secret },
      providerData: { toolResult: { content: secret } },
    },
  ]);
  alex.write('.workbuddy/models.json', JSON.stringify({ models: [{ apiKey: secret }] }));
  alex.write('.workbuddy/skills/a/SKILL.md', 'Mine');
  await handOver(alex, sam, { all: true }, { trust: true });
  expect(store.text(sam, id).match(/\[REDACTED:/g)).toHaveLength(2);
  expect(store.text(sam, id)).not.toContain(PNG);
  expect([sam.read('.workbuddy/skills/a/SKILL.md'), existsSync(join(sam.home, '.workbuddy/models.json'))]).toEqual([
    'Mine',
    false,
  ]);
});

test('reads the live branch and its summary, and writes no summary by accident', async () => {
  const [alex] = pair(store);
  const id = writeSession(alex, [
    user('One', { id: 'one', timestamp: '2027-01-01T00:00:00Z' }),
    assistant('Abandoned'),
    user('<cb_summary>So far</cb_summary>', { parentId: 'one' }),
    assistant('Next'),
    { type: 'ai-title', aiTitle: 'Title' },
  ]);
  expect(await itemsOf(alex, 'workbuddy', id)).toMatchObject([
    { text: 'One' },
    { kind: 'compaction', summary: 'So far' },
    { text: 'Next' },
  ]);
  const source = claude.writeSession(alex, [claude.user('What is <cb_summary>?'), claude.assistant('A tag')]);
  const [converted] = (await convert({ host: alex.host, ids: [source.id], to: 'workbuddy' })).sessions;
  expect(store.text(alex, converted.id)).toContain('What is < cb_summary>?');
  expect(store.text(alex, converted.id)).not.toContain('providerData');
});

describe('the session list', () => {
  test('gets a local row under default permissions and the only account, with a fresh transcript', async () => {
    const [alex, sam] = pair(store);
    const id = chat(alex);
    utimesSync(transcriptOf(alex, id), 1000, 1000);
    for (const account of ['sam', '']) chat(sam, { account, project: join(sam.home, 'other') });
    const { cleanUps } = await handOver(alex, sam, { ids: [id] });
    expect(rowOf(sam, id)).toMatchObject({
      cwd: sam.project,
      user_id: 'sam',
      title: 'Hello',
      status: 'active',
      mode: 'code',
      permission_mode: 'default',
      transport: 'local',
      is_playground: 0,
    });
    expect(query(databaseOf(sam), 'SELECT * FROM workspaces WHERE path = ?', sam.project)).toHaveLength(1);
    expect(statSync(transcriptOf(sam, id)).mtimeMs).toBeGreaterThan(1e12);
    expect(cleanUps).toHaveLength(1);
  });

  test('has a Windows path with forward slashes, and no account if there is none', async () => {
    const [alex, sam] = pair(store);
    const id = chat(alex);
    await handOver(alex, sam, { ids: [id] }, { targetOs: 'windows', dir: 'C:\\work\\web' });
    expect(rowOf(sam, id)).toMatchObject({ cwd: 'C:/work/web', user_id: '' });
    expect(transcriptOf(sam, id)).toContain('/C-work-web/');
  });

  async function twoAccounts() {
    const [alex, sam] = pair(store);
    for (const account of ['home', 'work']) chat(sam, { account });
    const id = chat(alex);
    return { sam, id, bundle: await packed(alex, { ids: [id] }) };
  }

  test('with several accounts needs the flag', async () => {
    const { sam, id, bundle } = await twoAccounts();
    expect(await sam.baton(['import', bundle, '--yes'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--workbuddy-user-id with one of: home, work'),
    });
    const mistyped = await sam.json(['import', bundle, '--dry-run', '--workbuddy-user-id', 'wrok']);
    expect(mistyped.notes).toContainEqual(expect.stringContaining('no session of the account "wrok"'));
    await sam.json(['import', bundle, '--workbuddy-user-id', 'work']);
    expect(rowOf(sam, id).user_id).toBe('work');
  });

  test.skipIf(lacks('tmux'))('with several accounts asks which, on a terminal', async () => {
    const { sam, id, bundle } = await twoAccounts();
    const tty = terminal(sam, [process.execPath, CLI, 'import', bundle, '--no-resume']);
    for (const [question, ...keys] of [
      ['Which WorkBuddy account', 'Down', 'Enter'],
      ['Raise the retention', 'n'],
      ['Land this?', 'y'],
      ['[exit 0]', 'Enter'],
    ]) {
      await tty.waitFor(question);
      tty.press(...keys);
    }
    expect(rowOf(sam, id).user_id).toBe('work');
  });

  test('is filled as far as it has columns, and refused if it requires an unknown one', async () => {
    const [alex, sam] = pair(store);
    runSql(databaseOf(sam), 'ALTER TABLE sessions DROP COLUMN transport');
    await handOver(alex, sam, { ids: [chat(alex)] });
    runSql(databaseOf(sam), 'DROP TABLE sessions');
    createDatabase(
      databaseOf(sam),
      'CREATE TABLE sessions (id TEXT PRIMARY KEY, cwd TEXT NOT NULL, tenant TEXT NOT NULL)',
    );
    const before = sam.snapshot();
    await expect(handOver(alex, sam, { ids: [chat(alex)] })).rejects.toThrow(/sessions\.tenant/);
    expect(sam.snapshot()).toEqual(before);
  });

  test('is read back', async () => {
    const [alex, sam] = pair(store);
    createDatabase(databaseOf(sam), 'CREATE TRIGGER lose AFTER INSERT ON sessions BEGIN DELETE FROM sessions; END');
    await expect(handOver(alex, sam, { ids: [chat(alex)] })).rejects.toThrow(/does not give it back/);
  });

  test('is never made by baton, and a project too long for a folder name waits', async () => {
    const [alex, sam] = pair(store);
    const ids = [chat(alex)];
    const dir = join(sam.home, 'x'.repeat(200), 'y'.repeat(200));
    expect((await handOver(alex, sam, { ids }, { dir })).sessions).toMatchObject([{ status: 'pending' }]);
    rmSync(join(sam.home, '.workbuddy'), { recursive: true });
    expect((await handOver(alex, sam, { ids })).sessions[0].detail).toContain('Start WorkBuddy once');
    expect(existsSync(join(sam.home, '.workbuddy'))).toBe(false);
  });

  test('gets a deleted session back, or a fork if that went on differently', async () => {
    const [alex, sam] = pair(store);
    const ids = [chat(alex)];
    const again = async () => {
      runSql(databaseOf(sam), 'UPDATE sessions SET deleted_at = 1');
      return (await handOver(alex, sam, { ids })).sessions[0].status;
    };
    await again();
    expect([await again(), await titlesOn(sam)]).toEqual(['new', ['Hello']]);
    for (const each of [alex, sam]) store.addTurn(each, ids[0], ['More', 'Yes']);
    expect(await again()).toBe('forked');
  });

  test('is left alone while the app or its engine runs, but not for a dead marker', async () => {
    const [alex, sam] = pair(store);
    const ids = [chat(alex)];
    sam.write('.workbuddy/sessions/1.json', JSON.stringify({ pid: process.pid }, null, 2));
    await expect(handOver(alex, sam, { ids })).rejects.toMatchObject({ exitCode: 3 });
    sam.write('.workbuddy/sessions/1.json', JSON.stringify({ pid: 2 ** 30 }));
    await handOver(alex, sam, { ids });

    const app = openDatabase(databaseOf(sam));
    onTestFinished(() => app.close());
    app.exec('PRAGMA journal_mode = WAL; SELECT * FROM sessions');
    expect((await sam.baton(['import', await packed(alex, { ids: [chat(alex)] }), '--yes'])).code).toBe(3);
  });

  test('follows a move, and forgets a removed session unless that is on a server too', async () => {
    const [alex] = pair(store);
    const [id, remote] = [chat(alex), chat(alex)];
    const to = join(alex.home, 'new');
    await moveProject({ host: alex.host, source: alex.project, destination: to });
    expect(query(databaseOf(alex), 'SELECT path FROM workspaces')).toEqual([{ path: to }]);

    runSql(databaseOf(alex), "UPDATE sessions SET transport = 'cloud' WHERE id = ?", remote);
    runSql(databaseOf(alex), 'INSERT INTO session_usage VALUES (?, 1)', id);
    const recent = (...ids) => ({ version: 1, sessions: ids.map((conversationId) => ({ conversationId })) });
    const cache = alex.write('.workbuddy/app/sessions.json', JSON.stringify(recent(id, remote)));
    await convert({ host: alex.host, ids: [id, remote], to: 'claude', move: true });
    expect([id, remote].map((each) => [Boolean(rowOf(alex, each)), Boolean(transcriptOf(alex, each))])).toEqual([
      [false, false],
      [true, true],
    ]);
    expect([query(databaseOf(alex), 'SELECT * FROM session_usage'), JSON.parse(readFileSync(cache))]).toEqual([
      [],
      recent(remote),
    ]);
  });

  test('is mended by doctor', async () => {
    const [alex] = pair(store);
    const [unlisted, misfiled] = [chat(alex), chat(alex)];
    runSql(databaseOf(alex), 'DELETE FROM sessions WHERE id = ?', unlisted);
    renameSync(transcriptOf(alex, misfiled), alex.write(`.workbuddy/projects/other/${misfiled}.jsonl`, ''));
    expect(adapter.upkeep.diagnose(alex.host).problems).toHaveLength(2);
    await alex.baton(['doctor', '--fix', '--yes']);
    expect(rowOf(alex, unlisted).user_id).toBe('account-1');
    expect(transcriptOf(alex, misfiled)).toContain(folderOf(alex.project));
  });
});
