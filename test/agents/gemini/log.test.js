import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/gemini/index.ts';
import {
  addRecords,
  context,
  header,
  info,
  register,
  reply,
  store,
  user,
  writeSession,
} from '../../support/agents/gemini.js';
import { itemsOf, migrate, share, spoken, twoMachines, undoOn } from '../../support/handover.js';
import { fakeSecret, machine } from '../../support/machine.js';

const said = async (who, id) => spoken(await itemsOf(who, 'gemini', id));
const status = async (...args) => (await share(...args)).sessions[0].status;
const answer = { functionResponse: { id: 'c', name: 'replace', response: { output: 'Edited' } } };
const resultDisplay = { fileDiff: 'DIFF', originalContent: 'STATE', newContent: 'STATE' };
const toolCalls = [{ id: 'c', name: 'replace', args: {}, status: 'success', result: [answer], resultDisplay }];

test('only the conversation travels, unless the rest is trusted', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [
    context(),
    { $set: { directories: ['/STATE'], memoryScratchpad: 'STATE', summary: 'Title' } },
    user('One'),
    info('STATE'),
    reply('', { id: 'r', thoughts: [{ subject: 'PONDER' }] }),
    reply('', { id: 'r', thoughts: [{ subject: 'PONDER' }], toolCalls }),
    user([answer]),
    {
      $patch: {
        id: 'r',
        content: [
          { text: 'PONDER', thought: true },
          { text: 'Two', thoughtSignature: 'PONDER' },
        ],
      },
    },
    { $patch: { updates: [{ id: context().id, content: 'FILE-LISTING' }] } },
  ]);
  const { sessions, leftOut } = await migrate(alex, sam);
  expect(sessions).toMatchObject([{ turns: 1, title: 'Title' }]);
  expect(leftOut).toMatchObject({ 'reasoning blocks': 1, 'workspace directories': 1 });
  expect(store.text(sam, id)).not.toMatch(/STATE|PONDER|FILE-LISTING/);
  expect(await itemsOf(sam, 'gemini', id)).toMatchObject([
    { text: 'One' },
    { text: 'Two' },
    { kind: 'call', name: 'replace' },
    { kind: 'result', text: 'Edited', diff: 'DIFF', failed: false },
  ]);
  expect((await migrate(alex, sam, { trust: true })).sessions).toMatchObject([{ status: 'updated' }]);
  expect(store.text(sam, id)).toContain('"directories":["/STATE"]');
  expect(store.text(sam, id)).not.toContain('FILE-LISTING');
  expect((await migrate(alex, sam, { trust: true })).sessions).toMatchObject([{ status: 'unchanged' }]);
});

describe('operations', () => {
  const [one, two, notice, three] = [user('One'), reply('Two'), info('Notice'), user('Three')];
  const [summary, acknowledgement] = [
    user('<state_snapshot>Sum</state_snapshot>'),
    reply('Got it. Thanks for the additional context!'),
  ];
  const compacted = [summary, acknowledgement, three];

  test.each([
    ['a repeated id', [{ ...two, content: 'Again' }], ['One', 'Again', 'Three']],
    ['a rewind', [{ $rewindTo: two.id }], ['One']],
    ['a rewind to a message that does not travel', [{ $rewindTo: notice.id }], ['One', 'Two']],
    ['a rewind to nowhere', [{ $rewindTo: 'x' }, user('Anew')], ['Anew']],
    ['an order that leaves some out', [{ $patch: { orderIds: [two.id, one.id] } }], ['Three', 'Two', 'One']],
    ['a whole new list', [{ $set: { messages: [context(), three, two] } }], ['Three', 'Two']],
    ['a prompt that quotes a summary', [summary], ['One', 'Two', 'Three', summary.content[0].text]],
    [
      'a compaction',
      [
        summary,
        acknowledgement,
        { $patch: { removeIds: [one.id, two.id, notice.id], orderIds: compacted.map(({ id }) => id) } },
        reply('Four'),
      ],
      ['One', 'Two', 'Three', ['Sum', 'Three'], 'Four'],
    ],
    ['a compaction as a new list', [{ $set: { messages: compacted } }], ['One', 'Two', 'Three', ['Sum', 'Three']]],
  ])('%s reads the same on both sides, and after a return trip', async (_, operations, expected) => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, [context(), one, two, notice, three, ...operations]);
    await share(alex, sam, id);
    for (const who of [alex, sam]) expect(await said(who, id)).toEqual(expected);
    addRecords(sam, id, [user('Last')]);
    expect([await status(sam, alex, id), await status(sam, alex, id)]).toEqual(['updated', 'unchanged']);
    expect(await said(alex, id)).toEqual([...expected, 'Last']);
  });

  test('a rewind on one side and a turn on the other is a fork', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, [one, two, three]);
    await share(alex, sam, id);
    addRecords(alex, id, [{ $rewindTo: three.id }]);
    addRecords(sam, id, [reply('Four')]);
    expect(await status(sam, alex, id)).toBe('forked');
  });
});

test('the copies that a resume writes do not put masks over local secrets', async () => {
  const [alex, sam, secret] = [...twoMachines(), fakeSecret()];
  const { id } = writeSession(alex, [user('One'), reply(`Use ${secret}`, { id: 'r' })]);
  await share(alex, sam, id);
  const masked = (await said(sam, id))[1];
  addRecords(sam, id, [
    reply(masked, { id: 'r' }),
    { $patch: { updates: [{ id: 'r', content: [{ text: masked }] }] } },
  ]);
  expect(await status(sam, alex, id)).toBe('unchanged');
  addRecords(sam, id, [user('Two')]);
  expect(await status(sam, alex, id)).toBe('updated');
  expect(await said(alex, id)).toEqual(['One', `Use ${secret}`, 'Two', expect.stringMatching(/^<baton-note>/)]);
});

test('a reply that was handed over unfinished gains its calls', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [user('One'), reply('Looking', { id: 'r' })]);
  await share(alex, sam, id);
  addRecords(alex, id, [reply('Looking', { id: 'r', toolCalls }), user([answer])]);
  await share(alex, sam, id);
  expect((await itemsOf(sam, 'gemini', id)).map(({ kind }) => kind)).toEqual(['message', 'message', 'call', 'result']);
});

test('a prompt that would be taken for a command is quoted once, also where a new path makes it one', async () => {
  const [alex, sam] = twoMachines();
  const project = 'C:\\Users\\alex\\app';
  const prompts = [user(`${project}\\x.ts is broken`), { ...user(''), content: '\n? why' }];
  const { id } = writeSession(alex, prompts, { project, slug: register(alex, project, 'app') });
  await share(alex, sam, id);
  const kim = machine('kim');
  await share(sam, kim, id);
  for (const who of [sam, kim]) expect(await said(who, id)).toEqual([`> ${who.project}/x.ts is broken`, '> \n? why']);
});

test('a session in the old form travels, and is continued as a log', async () => {
  const [alex, sam] = twoMachines();
  const id = crypto.randomUUID();
  const document = { ...header(id, alex.project), messages: [user('One'), reply('Two')] };
  const name = `.gemini/tmp/${register(alex, alex.project)}/chats/session-old-${id.slice(0, 8)}.json`;
  const path = alex.write(name, JSON.stringify(document, null, 2));
  await share(alex, sam, id);
  addRecords(sam, id, [user('Three')]);
  const before = alex.snapshot();
  expect(await status(sam, alex, id)).toBe('updated');
  expect(adapter.store.list(alex.host, Boolean)).toMatchObject([{ path: `${path}l` }]);
  expect(await said(alex, id)).toEqual(['One', 'Two', 'Three']);
  expect(existsSync(path)).toBe(false);
  await undoOn(alex);
  expect(alex.snapshot()).toEqual(before);
});
