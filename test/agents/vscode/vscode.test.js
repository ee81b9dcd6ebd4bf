import { mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { convert, listSessions } from '../../../src/index.ts';
import { plainTar } from '../../support/bundles.js';
import { putRows, requestOf, seedVsCodeChat } from '../../support/editors.js';
import { itemsOf, spoken } from '../../support/handover.js';
import { machine, PNG } from '../../support/machine.js';

test('edits are replayed, so that drafts and replaced turns stay behind', async () => {
  const alex = machine();
  const edits = [
    { kind: 1, k: ['inputState'], v: { inputText: 'STAYS draft' } },
    { kind: 2, k: ['requests'], i: 0, v: [requestOf('Where is it?', 'In ')] },
    { kind: 2, k: ['requests', 0, 'response'], v: [{ kind: 'inlineReference', inlineReference: { path: '/a.ts' } }] },
    { kind: 2, k: ['requests'], v: [requestOf('STAYS undone', 'No', { shouldBeRemovedOnSend: {} })] },
    { kind: 1, k: ['customTitle'], v: 'STAYS title' },
    { kind: 3, k: ['customTitle'] },
    { kind: 1, k: ['__proto__', 'polluted'], v: true },
    { kind: 1, k: ['constructor', 'prototype', 'polluted'], v: true },
  ];
  const { id } = seedVsCodeChat(alex, [requestOf('STAYS replaced', 'No')], { edits });
  seedVsCodeChat(alex, []);
  const { sessions } = await listSessions({ host: alex.host });
  expect(sessions).toMatchObject([{ id, agent: 'vscode', project: alex.project, title: 'Where is it?' }]);
  expect(spoken(await itemsOf(alex, 'vscode', id))).toEqual(['Where is it?', 'In `/a.ts`']);
  expect({}.polluted).toBeUndefined();
  expect(plainTar(await alex.pack(['share', id])).toString()).not.toContain('STAYS');
});

test("each call is carried once: from the extension's record, or else as it was displayed", async () => {
  const alex = machine();
  const shown = (command) => ({
    kind: 'toolInvocationSerialized',
    toolId: 'run_in_terminal',
    toolCallId: command,
    toolSpecificData: { commandLine: { original: command }, terminalCommandOutput: { text: 'shown' } },
  });
  const node = { children: [{ text: 'a.ts' }, { children: [{ text: 'b.ts', lineBreakBefore: true }] }] };
  const call = { id: 'ls__vscode-1', name: 'run_in_terminal', arguments: '{"command":"ls"}' };
  const metadata = {
    toolCallRounds: [{ toolCalls: [call] }, { response: 'Two files' }],
    toolCallResults: { [call.id]: { content: [{ value: { node } }] } },
  };
  const variableData = { variables: [{ kind: 'image', mimeType: 'image/png', value: { $base64: PNG } }] };
  const requests = [
    requestOf('List', '', { response: [shown('ls'), { value: 'Two files' }], result: { metadata } }),
    requestOf('Where?', '', { response: [shown('pwd')], variableData }),
  ];
  const { path } = seedVsCodeChat(alex, requests, { ending: 'json', edition: 'Code - Insiders' });
  const [{ id }] = (await convert({ host: alex.host, ids: [path], to: 'claude' })).sessions;
  expect((await itemsOf(alex, 'claude', id)).slice(1)).toMatchObject([
    { text: 'List' },
    { name: 'Bash', input: { command: 'ls' } },
    { text: 'a.ts\nb.ts' },
    { text: 'Two files' },
    { text: 'Where?' },
    { base64: PNG },
    { name: 'Bash', input: { command: 'pwd' } },
    { text: 'shown' },
  ]);
});

test('a large chat takes its title from the index, and a damaged one costs only itself', async () => {
  const alex = machine();
  const { id, folder } = seedVsCodeChat(alex, [requestOf('Hello', 'word '.repeat(60_000))]);
  putRows(alex, folder, 'ItemTable', { 'chat.ChatSessionStore.index': { entries: { [id]: { title: 'Indexed' } } } });
  alex.write(`${folder}/chatSessions/torn.json`, '{"requests":[');
  const { sessions, problems } = await listSessions({ host: alex.host });
  expect(sessions).toMatchObject([{ id, title: 'Indexed' }]);
  expect(problems).toEqual([expect.stringMatching(/torn\.json: It is not valid JSON/)]);
});

test('on macOS its chats are found whatever XDG_CONFIG_HOME says', async () => {
  const alex = machine();
  const { id } = seedVsCodeChat(alex, [requestOf('Where is it?', 'Here')]);
  mkdirSync(join(alex.home, 'Library'));
  renameSync(join(alex.home, '.config'), join(alex.home, 'Library/Application Support'));
  const host = { ...alex.host, os: 'darwin', env: { XDG_CONFIG_HOME: join(alex.home, '.config') } };
  expect((await listSessions({ host })).sessions).toMatchObject([{ id }]);
});
