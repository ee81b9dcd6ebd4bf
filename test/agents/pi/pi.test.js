import { existsSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/pi/index.ts';
import { BusyError, land, listSessions, moveProject } from '../../../src/index.ts';
import {
  addEntries,
  assistant,
  folderOf,
  interactive,
  message,
  real,
  recordsOf,
  store,
  system,
  transcriptOf,
  turn,
  user,
  writeSession,
} from '../../support/agents/pi.js';
import { plainTar, repacked } from '../../support/bundles.js';
import { itemsOf, migrate, packed, share, spoken, twoMachines, undoOn } from '../../support/handover.js';
import { fakeSecret, jsonLines, machine, PNG, randomText, textBelow } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const said = async (who, id) => spoken(await itemsOf(who, 'pi', id));
const modelChange = (more) => ({ type: 'model_change', provider: 'own', modelId: 'big', ...more });
const compaction = (firstKeptEntryId, more) => ({
  type: 'compaction',
  summary: 'Sum',
  firstKeptEntryId,
  tokensBefore: 9,
  ...more,
});
const title = (name) => ({ type: 'session_info', name });

describe('a received session is inert', () => {
  const steering = [
    system(),
    modelChange({ modelId: 'STATE' }),
    { type: 'thinking_level_change', thinkingLevel: 'STATE' },
    { type: 'custom', customType: 'plan', data: 'STATE' },
    { type: 'custom_message', customType: 'memory', content: 'STATE', display: false },
    { type: 'from-the-future', grant: 'STATE' },
    user('Hello', { extra: 'STATE' }),
    message('bashExecution', { command: 'cat STATE', output: '', excludeFromContext: true }),
    assistant([{ type: 'thinking', thinking: 'PONDER', thinkingSignature: 'c2ln' }]),
    assistant([{ type: 'toolCall', id: 'c', name: 'todo', arguments: {}, thoughtSignature: 'PONDER' }]),
    message('toolResult', { toolCallId: 'c', content: [], details: { todos: 'STATE', patch: 'DIFF' } }),
    compaction('x', { id: 'x', systemMessage: system().message }),
    assistant('Bye'),
  ];
  const STEERING = /OBEY-ME|toolsAdded|STATE|PONDER|mock-1|parentSession/;

  test('when it is packed, and again when it lands', async () => {
    const [alex, sam] = twoMachines();
    const { id, path } = writeSession(alex, steering, { parentSession: '/elsewhere/a.jsonl' });
    const bundle = await packed(alex, { ids: [id] });
    expect(plainTar(bundle).toString()).not.toMatch(STEERING);
    const unfiltered = await repacked(bundle, (entries) => {
      entries.find(({ name }) => name.endsWith('transcript.jsonl')).text = readFileSync(path, 'utf8');
    });
    const { leftOut } = await land(unfiltered, { host: sam.host });
    expect(leftOut['system prompts and tool lists']).toBeGreaterThan(0);
    expect(store.text(sam, id)).not.toMatch(STEERING);
    expect(store.text(sam, id)).toContain('DIFF');
    expect(await said(sam, id)).toEqual(['Hello', ['Sum'], 'Bye']);
    expect(recordsOf(sam, id)[0].cwd).toBe(sam.project);
  });

  test('unless it is trusted, which completes an earlier import', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, steering);
    await migrate(alex, sam);
    expect((await migrate(alex, sam, { trust: true })).sessions).toMatchObject([{ status: 'updated' }]);
    expect(store.text(sam, id)).toContain('toolsAdded');
    expect((await migrate(alex, sam, { trust: true })).sessions).toMatchObject([{ status: 'unchanged' }]);
  });
});

describe('the tree', () => {
  test('stays on its branch when the last entry is dropped', async () => {
    const [alex, sam] = twoMachines();
    const entries = [
      user('One'),
      assistant('Two', { id: 'fork' }),
      user('Abandoned'),
      modelChange({ parentId: 'fork' }),
    ];
    const { id } = writeSession(alex, entries);
    await share(alex, sam, id);
    expect(await said(sam, id)).toEqual(['One', 'Two']);
    store.addTurn(sam, id, ['Three', 'Four']);
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ status: 'updated' }]);
    expect(await said(alex, id)).toEqual(['One', 'Two', 'Three', 'Four']);
  });

  test('keeps what a compaction kept, when that began with a dropped entry', async () => {
    const [alex, sam] = twoMachines();
    const entries = [
      user('Old'),
      modelChange({ id: 'm' }),
      user('Abandoned'),
      user('Kept', { parentId: 'm' }),
      compaction('m'),
    ];
    const { id } = writeSession(alex, entries);
    await share(alex, sam, id);
    for (const who of [alex, sam]) expect(await said(who, id)).toEqual(['Old', 'Kept', ['Sum', 'Kept']]);
  });

  test('is read with its edits, tools and images, and a cycle ends', async () => {
    const alex = machine();
    const { id } = writeSession(alex, [
      user('Hidden', { id: 'a', parentId: 'z' }),
      user('Wrong', { id: 'b' }),
      assistant([{ type: 'toolCall', id: 'c', name: 'read', arguments: { path: 'x' } }]),
      message('toolResult', {
        toolCallId: 'c',
        isError: true,
        content: [{ type: 'image', data: PNG, mimeType: 'image/png' }],
      }),
      { type: 'context_edit', targetId: 'a', replacement: null },
      { type: 'context_edit', targetId: 'b', replacement: { content: 'Right' }, id: 'z' },
    ]);
    expect(await itemsOf(alex, 'pi', id)).toMatchObject([
      { kind: 'message', text: 'Right' },
      { kind: 'call', name: 'read', input: { path: 'x' } },
      { kind: 'result', id: 'c', failed: true },
      { kind: 'image', role: 'tool', base64: PNG },
    ]);
  });

  test('is not needed in the first format, whose positions are kept', async () => {
    const [alex, sam] = twoMachines();
    const entries = [
      user('Old'),
      modelChange(),
      user('Kept'),
      { type: 'compaction', summary: 'Sum', firstKeptEntryIndex: 3 },
    ];
    alex.write(
      `${folderOf(alex.project)}/any.jsonl`,
      jsonLines([{ type: 'session', id: 'first', cwd: alex.project }, ...entries]),
    );
    await share(alex, sam, 'first');
    expect(await said(sam, 'first')).toEqual(['Old', 'Kept', ['Sum', 'Kept']]);
  });
});

describe('the return trip', () => {
  test('is no fork for a rename, and stays on the model that the session had here', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, [user('One'), assistant('Two'), title('First')]);
    await share(alex, sam, id);
    addEntries(alex, id, [title('Second'), modelChange()]);
    store.addTurn(sam, id, ['Three', 'Four']);
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
    expect(await said(alex, id)).toEqual(['One', 'Two', 'Three', 'Four']);
    expect(recordsOf(alex, id).at(-1)).toMatchObject(modelChange());
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ status: 'unchanged' }]);
    expect(adapter.store.list(alex.host, Boolean)[0].title).toBe('Second');
  });

  test('forks a session whose id is a word without touching that word', async () => {
    const [alex, sam] = twoMachines();
    writeSession(alex, [user('Fix the test')], { id: 'test' });
    await share(alex, sam, 'test');
    for (const who of [alex, sam]) addEntries(who, 'test', [assistant('The test passes')]);
    const [fork] = (await share(sam, alex, 'test')).sessions;
    expect(await said(alex, fork.id)).toEqual(['Fix the test', 'The test passes']);
  });
});

test.each([
  [{}, 'mine/small'],
  [{ model: 'large' }, 'mine/large'],
  [{ model: 'router/vendor/large' }, 'router/vendor/large'],
  [{ provider: 'router', model: 'vendor/large' }, 'router/vendor/large'],
])('with %j it resumes on %s', async (settings, expected) => {
  const [alex, sam] = twoMachines();
  sam.write('.pi/agent/settings.json', '{"defaultProvider":"mine","defaultModel":"small"}');
  const { id } = writeSession(alex, [user('One'), assistant('Two')]);
  await share(alex, sam, id, { settings });
  const { provider, modelId } = recordsOf(sam, id).at(-1);
  expect(`${provider}/${modelId}`).toBe(expected);
  expect(await said(sam, id)).toEqual(['One', 'Two']);
});

test.each([
  [
    'PI_CODING_AGENT_DIR',
    (sam) => Object.assign(sam.env, { PI_CODING_AGENT_DIR: '~/x' }),
    /\/sam\/x\/sessions\/--.*web--$/,
  ],
  ['PI_CODING_AGENT_SESSION_DIR', (sam) => Object.assign(sam.env, { PI_CODING_AGENT_SESSION_DIR: '~/x' }), /\/sam\/x$/],
  ['a setting', (sam) => sam.write('.pi/agent/settings.json', '{"sessionDir":"x"}'), /\/dev\/web\/x$/],
])('lands and lists where %s says', async (_, configure, folder) => {
  const [alex, sam] = twoMachines();
  configure(sam);
  const { id } = writeSession(alex, [user('One')]);
  await share(alex, sam, id);
  expect(dirname(transcriptOf(sam, id))).toMatch(folder);
  expect((await listSessions({ host: sam.host })).sessions).toMatchObject([{ id, project: sam.project }]);
});

test('an export carries the setup, and never a login or a key', async () => {
  const [alex, sam] = twoMachines();
  const [login, key] = [randomText(40), randomText(40)];
  writeSession(alex, [user(`Use ${login} or ${key}`)]);
  alex.write('.pi/agent/auth.json', JSON.stringify({ own: { type: 'oauth', refresh: login } }));
  alex.write('.pi/agent/models.json', JSON.stringify({ providers: { own: { apiKey: key } } }));
  alex.write('.pi/agent/extensions/a.ts', `// ${fakeSecret()}`);
  alex.write('.pi/agent/extensions/b.ts', '// PLAIN');
  await migrate(alex, sam);
  expect(existsSync(join(sam.home, '.pi/agent/extensions'))).toBe(false);
  await migrate(alex, sam, { trust: true });
  expect(sam.read('.pi/agent/extensions/b.ts')).toBe('// PLAIN');
  // Code that holds a mask is kept aside.
  expect(existsSync(join(sam.home, '.pi/agent/extensions/a.ts'))).toBe(false);
  expect(textBelow(join(sam.home, '.local/state/baton/aside'))).toContain('// [REDACTED:');
  expect(existsSync(join(sam.home, '.pi/agent/auth.json'))).toBe(false);
  expect(textBelow(sam.home)).not.toMatch(new RegExp(`${login}|${key}`));
});

test('a move goes by the header where folders collide, and forks follow their source', async () => {
  const alex = machine('alex', 'work/app/ui');
  const [neighbour, destination] = [join(alex.home, 'work/app-ui'), join(alex.home, 'site')];
  const source = writeSession(alex, [user('One')]);
  const fork = writeSession(alex, [user('Two')], { project: neighbour, parentSession: source.path });
  alex.write('.pi/agent/trust.json', JSON.stringify({ [alex.project]: true }));
  utimesSync(source.path, 1000, 1000);
  const before = alex.snapshot();
  await moveProject({ host: { ...alex.host, cwd: alex.home }, source: alex.project, destination });
  const moved = transcriptOf(alex, source.id);
  expect(dirname(moved)).toBe(join(alex.home, folderOf(destination)));
  expect([recordsOf(alex, source.id)[0].cwd, statSync(moved).mtimeMs]).toEqual([destination, 1_000_000]);
  expect(transcriptOf(alex, fork.id)).toBe(fork.path);
  expect(recordsOf(alex, fork.id)[0]).toMatchObject({ cwd: neighbour, parentSession: moved });
  expect(JSON.parse(alex.read('.pi/agent/trust.json'))).toEqual({ [destination]: true });
  await undoOn(alex);
  expect(alex.snapshot()).toEqual(before);
});

test('a session of only commands is listed and exported, without a hidden one in its title', async () => {
  const [alex, sam] = twoMachines();
  const ran = (command, more) => ({
    type: 'message',
    message: { role: 'bashExecution', command, output: 'ok', ...more },
  });
  writeSession(alex, [ran('cat private', { excludeFromContext: true }), ran('npm test')]);
  await migrate(alex, sam);
  expect((await listSessions({ host: sam.host })).sessions).toMatchObject([{ title: '!npm test' }]);
});

test('a misfiled session is diagnosed and refiled', async () => {
  const alex = machine();
  writeSession(alex, [user('Fine')]);
  const { id } = writeSession(alex, [user('Lost')], { folder: folderOf('/other') });
  expect(adapter.upkeep.diagnose(alex.host).problems).toMatchObject([{ session: id }]);
  await alex.json(['doctor', '--fix']);
  expect(transcriptOf(alex, id)).toContain(folderOf(alex.project));
});

describe.skipIf(lacks(...real.programs))('the real pi', { timeout: 200_000 }, () => {
  test('obeys a stored tool list and prompt, which is why they do not land', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, [system(), user('One'), assistant('Two')]);
    await share(alex, sam, id);
    const [own, received] = [await turn(alex, 'Go', ['--session', id]), await turn(sam, 'Go', ['--session', id])];
    const toolsIn = (request) => JSON.parse(request).tools.map((tool) => tool.function.name);
    expect([toolsIn(own), toolsIn(received)]).toEqual([['bash'], ['read']]);
    expect([own.includes('OBEY-ME'), received.includes('OBEY-ME')]).toEqual([true, false]);
  });

  test('draws a received session, which is not added to meanwhile', async () => {
    const [alex, sam] = twoMachines();
    const id = store.seed(alex, { project: alex.project, turns: [['One', 'OTTER']] });
    await share(alex, sam, id);
    store.addTurn(alex, id, ['Two', 'WALRUS']);
    expect(adapter.upkeep.isRunningIn(sam.host, sam.home)).toBe(false);
    await interactive(sam, ['--session', id], sam.project, async (tty) => {
      await tty.waitFor('OTTER');
      expect(adapter.upkeep.isRunningIn(sam.host, sam.home)).toBe(true);
      await expect(share(alex, sam, id)).rejects.toThrow(BusyError);
    });
    expect(await real.lists(sam, crypto.randomUUID())).toBe(false);
  });
});
