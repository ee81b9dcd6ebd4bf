import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { convert, listSessions } from '../../../src/index.ts';
import { real, store, transcriptOf } from '../../support/agents/qwen.js';
import { handOver, itemsOf, migrate, share, spoken, twoMachines, undoOn } from '../../support/handover.js';
import { fakeSecret, machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const hashOf = (project) => createHash('sha256').update(project).digest('hex');
const listed = async ({ host }) => (await listSessions({ host, agent: 'qwen' })).sessions;
const prompt = (content) => ({ type: 'user', content });
const reply = (content, more) => ({ type: 'qwen', content, thoughts: [], tokens: null, model: 'coder', ...more });
const TALK = [prompt('Ask PLUM'), reply('I will look.'), reply('Answer OTTER')];

/** As Qwen Code 0.1.4 writes one. */
function writeChat(on, messages, { project = on.project, sessionId = randomUUID(), minute = '00' } = {}) {
  const timestamp = `2025-10-30T10:${minute}:00.000Z`;
  const chat = { sessionId, projectHash: hashOf(project), startTime: timestamp, lastUpdated: timestamp };
  chat.messages = messages.map((message) => ({ id: randomUUID(), timestamp, ...message }));
  const name = `session-2025-10-30T10-${minute}-${sessionId.slice(0, 8)}.json`;
  return on.write(`.qwen/tmp/${chat.projectHash}/chats/${name}`, JSON.stringify(chat, null, 2));
}

test('each file is a session, in the project that its folder is named after', async () => {
  const alex = machine();
  const [near, far, sessionId] = [join(alex.home, 'near'), '/srv/far', randomUUID()];
  mkdirSync(near);
  writeChat(alex, [prompt('Here\n--- Content from referenced files ---\nText')], { sessionId });
  writeChat(alex, [prompt('Cleared')], { sessionId, minute: '30' });
  writeChat(alex, [prompt('Near')], { project: near });
  writeChat(alex, [prompt('Named'), reply(`See ${far}/a.ts`)], { project: far });
  writeChat(alex, [prompt('Lost')], { project: '/srv/lost' });
  expect(Object.fromEntries((await listed(alex)).map(({ title, project }) => [title, project]))).toEqual({
    Here: alex.project,
    Cleared: alex.project,
    Near: near,
    Named: far,
    Lost: `/(unknown)/${hashOf('/srv/lost')}`,
  });
  const sam = machine('sam');
  expect((await migrate(alex, sam)).sessions.map(({ status }) => status)).toEqual(Array(5).fill('new'));
});

test('its calls travel, and its thoughts do not', async () => {
  const [alex, sam] = twoMachines();
  const result = [{ functionResponse: { id: 'c', name: 'glob', response: { output: 'a.ts' } } }];
  const toolCalls = [{ id: 'c', name: 'glob', args: { pattern: '*' }, result, status: 'success' }];
  writeChat(alex, [prompt([{ text: 'Look' }]), reply('', { toolCalls, thoughts: [{ subject: 'PONDER' }] })]);
  const [{ id }] = await listed(alex);
  expect((await handOver(alex, sam, { ids: [id] })).leftOut).toEqual({ 'reasoning blocks': 1 });
  expect(await itemsOf(sam, 'qwen', id)).toMatchObject([
    { text: 'Look' },
    { kind: 'call', id: 'c', input: { pattern: '*' } },
    { kind: 'result', id: 'c', text: 'a.ts' },
  ]);
});

test('one that comes back gets a log with its own text and the new turns, and stays as it was', async () => {
  const [alex, sam] = twoMachines();
  const secret = fakeSecret();
  const path = writeChat(alex, [prompt(`Use ${secret}`), reply('Used')]);
  const [before, [{ id }]] = [readFileSync(path, 'utf8'), await listed(alex)];
  await share(alex, sam, id);
  expect(store.text(sam, id)).not.toContain(secret);
  store.addTurn(sam, id, ['More', 'WALRUS']);
  for (const status of ['updated', 'unchanged'])
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status }]);
  expect(spoken(await itemsOf(alex, 'qwen', id))).toEqual([`Use ${secret}`, 'Used', 'More', 'WALRUS']);
  expect(await listed(alex)).toHaveLength(1);
  expect(readFileSync(path, 'utf8')).toBe(before);
});

test.each([
  ['a known project', (alex) => [alex.project, [alex.project]]],
  ['an unknown project', () => ['/srv/lost', ['--state-only', `/(unknown)/${hashOf('/srv/lost')}`]]],
])('mv gives one of %s a log in the new place, and is undone', async (_, from) => {
  const alex = machine();
  const [project, args] = from(alex);
  const to = join(alex.root, 'elsewhere');
  if (project !== alex.project) mkdirSync(to);
  writeChat(alex, TALK, { project });
  const [before, [{ id, updatedAt }]] = [alex.snapshot(), await listed(alex)];
  await alex.json(['mv', ...args, to], { cwd: alex.home });
  expect(await listed(alex)).toMatchObject([{ id, project: to, updatedAt }]);
  expect(store.text(alex, id)).toContain('Answer OTTER');
  await undoOn(alex);
  expect(alex.snapshot()).toEqual(before);
});

test.each([false, true])('it is gone once it has been moved to another agent (with a log: %s)', async (hasLog) => {
  const alex = machine();
  writeChat(alex, TALK);
  if (hasLog) await alex.json(['doctor', '--fix']);
  const [{ id }] = await listed(alex);
  expect(transcriptOf(alex, id) !== undefined).toBe(hasLog);
  await convert({ host: alex.host, ids: [id], to: 'pi', move: true });
  expect(await listed(alex)).toEqual([]);
});

describe.skipIf(lacks(...real.programs))('the real Qwen Code', { timeout: 300_000 }, () => {
  test('resumes one that was shared, and one that doctor mended', async () => {
    const [alex, sam] = twoMachines();
    writeChat(alex, TALK);
    const [{ id }] = await listed(alex);
    await share(alex, sam, id);
    expect((await alex.json(['doctor', '--fix', '--agent', 'qwen'])).problems).toEqual([]);
    for (const who of [alex, sam]) {
      expect(await real.lists(who, id)).toBe(true);
      expect(await real.resume(who, id, 'Go WALRUS')).toMatch(/Ask PLUM.*I will look.*Answer OTTER.*Go WALRUS/s);
    }
  });
});
