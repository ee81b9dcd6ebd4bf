import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { convert, listSessions } from '../../../src/index.ts';
import { plainTar } from '../../support/bundles.js';
import { bubblesOf, CURSOR_USER, putRows, seedCliChat, seedComposer } from '../../support/editors.js';
import { itemsOf, spoken } from '../../support/handover.js';
import { fakeSecret, jsonLines, machine } from '../../support/machine.js';
import { runSql } from '../../support/sqlite.js';

const GLOBAL = `${CURSOR_USER}/globalStorage`;
const listed = async ({ host }) => (await listSessions({ host })).sessions;
const said = (role, text) => ({ role, message: { content: [{ type: 'text', text }] } });
const keyOf = ({ project }) => project.slice(1).replace(/[^a-z\d]+/gi, '-');

test('a chat of the editor converts in order, with its calls under the names of the target', async () => {
  const alex = machine();
  const toolFormerData = {
    name: 'run_terminal_cmd',
    rawArgs: '{"command":"npm test"}',
    result: '{"output":"3 passed","rejected":false}',
    status: 'completed',
  };
  const [ask, answer] = bubblesOf('Run the tests', 'They pass');
  const id = seedComposer(alex, [ask, { type: 2, text: '', toolFormerData }, answer], { name: 'Tests' });
  seedComposer(alex, []);
  putRows(alex, GLOBAL, 'cursorDiskKV', { 'composerData:torn': '{"na' });
  expect(await listed(alex)).toMatchObject([{ id, agent: 'cursor', project: alex.project, title: 'Tests' }]);
  const [converted] = (await convert({ host: alex.host, ids: [id], to: 'claude' })).sessions;
  expect((await itemsOf(alex, 'claude', converted.id)).slice(1)).toMatchObject([
    { text: 'Run the tests' },
    { name: 'Bash', input: { command: 'npm test' } },
    { kind: 'result', text: '3 passed' },
    { text: 'They pass' },
  ]);
});

test('the login, the database and what is no conversation stay out of a share and of an unmasked export', async () => {
  const alex = machine();
  const secret = fakeSecret();
  const [ask, answer] = bubblesOf(`Use ${secret}`, 'Done');
  const id = seedComposer(alex, [{ ...ask, richText: 'STAYS-rich' }, answer], {
    originalFileStates: { a: 'STAYS-file' },
    blobEncryptionKey: 'STAYS-key',
  });
  const path = putRows(alex, GLOBAL, 'ItemTable', { 'cursorAuth/accessToken': 'STAYS-login' });
  alex.write('.config/cursor/auth.json', '{"accessToken":"STAYS-cli"}');
  const before = readFileSync(path);
  expect(before.includes('STAYS-login')).toBe(true);
  for (const args of [
    ['share', id],
    ['export', '--no-redact', '--no-encrypt'],
  ]) {
    const text = plainTar(await alex.pack(args)).toString('latin1');
    expect(text).toContain('"text":"Done"');
    expect(text).not.toMatch(/STAYS|cursorAuth|SQLite format/);
    expect(text.includes(secret)).toBe(args[0] === 'export');
  }
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('the project is found wherever a version keeps it, and subagents are not listed', async () => {
  const alex = machine();
  const seed = (id, more) => seedComposer(alex, bubblesOf('Hello'), { id, workspaceIdentifier: undefined, ...more });
  for (const id of ['table', 'headers', 'workspace', 'child', 'lost']) seed(id);
  seed('remote', { workspaceUri: 'vscode-remote://ssh-remote%2Bbox/srv/my%20app', subComposerIds: ['child'] });
  for (const name of ['a', 'b'])
    alex.write(`${CURSOR_USER}/workspaceStorage/${name}/workspace.json`, `{"folder":"file:///c%3A/${name}"}`);
  const path = putRows(alex, GLOBAL, 'ItemTable', {
    'composer.composerHeaders': { allComposers: [{ composerId: 'headers', workspaceIdentifier: { id: 'a' } }] },
  });
  runSql(path, "CREATE TABLE file.composerHeaders AS SELECT 'table' AS composerId, 'a' AS workspaceId");
  putRows(alex, `${CURSOR_USER}/workspaceStorage/b`, 'ItemTable', {
    'composer.composerData': { allComposers: [{ composerId: 'workspace' }] },
  });
  expect(Object.fromEntries((await listed(alex)).map(({ id, project }) => [id, project]))).toEqual({
    table: 'C:\\a',
    headers: 'C:\\a',
    workspace: 'C:\\b',
    remote: '/srv/my app',
    lost: '/(unknown)',
  });
});

test("the CLI's store is preferred to its transcript, and a missing message is counted", async () => {
  const alex = machine();
  const id = seedCliChat(alex, [
    { role: 'system', content: 'You are an agent' },
    { role: 'user', content: '<user_info>OS: linux</user_info>\n<rules>Be brief</rules>' },
    { role: 'user', content: [{ type: 'text', text: '<user_query>\nRead it\n</user_query>' }] },
    { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c1', toolName: 'Read', args: { path: 'a.ts' } }] },
    { role: 'tool', content: [{ type: 'tool-result', toolCallId: 'c1', result: 'let a' }] },
    undefined,
  ]);
  alex.write(`.cursor/projects/${keyOf(alex)}/agent-transcripts/${id}/${id}.jsonl`, jsonLines([said('user', 'Thin')]));
  expect(await listed(alex)).toMatchObject([{ id, project: alex.project, title: 'Read it' }]);
  const { sessions, leftOut } = await convert({ host: alex.host, ids: [id], to: 'claude' });
  expect(leftOut).toEqual({ 'damaged lines': 1 });
  expect((await itemsOf(alex, 'claude', sessions[0].id)).slice(1)).toMatchObject([
    { text: 'Read it' },
    { name: 'Read', input: { file_path: 'a.ts' } },
    { kind: 'result', text: 'let a' },
  ]);
});

test('transcripts are placed by searching the disk, and stand in for a store that is damaged', async () => {
  const alex = machine('alex', 'my-work/the.app');
  const folder = `.cursor/projects/${keyOf(alex)}/agent-transcripts`;
  const lines = jsonLines([said('user', '<user_query>Hello</user_query>'), said('assistant', 'Hi')]);
  const path = alex.write(`${folder}/new/new.jsonl`, `\ufeff${lines.replaceAll('\n', '\r\n')}`);
  alex.write(`${folder}/old.txt`, 'user:\n<user_query>\nHello\n</user_query>\n\nassistant:\nHi');
  alex.write('.cursor/chats/0123/new/store.db', 'not a database, though long enough to be taken for one');
  const { sessions, problems } = await listSessions({ host: alex.host });
  expect(sessions.map(({ project }) => project)).toEqual([alex.project, alex.project]);
  expect(problems).toEqual([expect.stringContaining(join('new', 'store.db'))]);
  for (const id of ['new', 'old'])
    expect(spoken(await itemsOf(alex, 'cursor', id)).map((text) => text.trim())).toEqual(['Hello', 'Hi']);
  const { sessions: converted } = await convert({ host: alex.host, ids: [path], to: 'pi' });
  expect(converted).toMatchObject([{ status: 'new', source: { agent: 'cursor' } }]);
});
