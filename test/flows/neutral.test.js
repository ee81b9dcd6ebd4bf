import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { convert } from '../../src/index.ts';
import { itemsOf, spoken } from '../support/handover.js';
import { fakeSecret, machine, PNG } from '../support/machine.js';

const ITEMS = [
  { kind: 'message', role: 'user', text: 'Why does "it" fail? \u2603' },
  { kind: 'image', role: 'user', mediaType: 'image/png', base64: PNG },
  { kind: 'message', role: 'assistant', text: 'Let me look.' },
  { kind: 'call', id: 'a', name: 'shell', input: { command: 'npm test' } },
  { kind: 'result', id: 'a', text: '1 failed', failed: true },
  { kind: 'call', id: 'b', name: 'edit', input: { path: 'a.ts', old: '1', new: '2' } },
  { kind: 'result', id: 'b', text: 'Edited', failed: false },
  { kind: 'call', id: 'c', name: 'look_up', input: { ticket: 7 } },
  { kind: 'result', id: 'c', text: 'Open', failed: false },
  { kind: 'message', role: 'assistant', text: 'Fixed.' },
].map((item) => ({ ...item, time: '2026-03-01T09:30:00.000Z' }));

const spelled = (items, more) => JSON.stringify({ format: 'baton-conversation', version: 1, items, ...more });
const one = async ({ host }, id, to) => (await convert({ host, ids: [id], to })).sessions[0];

test('a conversation comes back from an agent as it went in, and repeats change nothing', async () => {
  const alex = machine();
  const file = alex.write('chat.json', `\ufeff${spelled(ITEMS)}\r\n`);
  const { id, project } = await one(alex, file, 'claude');
  expect(project).toBe(alex.project);
  expect(await itemsOf(alex, 'claude', id)).toContainEqual(expect.objectContaining({ name: 'Bash' }));
  const { path } = await one(alex, id, 'json');
  const [notice, ...items] = JSON.parse(readFileSync(path, 'utf8')).items;
  const withoutIds = (list) => list.map(({ id, ...item }) => item);
  expect(notice.text).toContain('Claude Code');
  expect(withoutIds(items)).toEqual(withoutIds(ITEMS));
  expect(await one(alex, id, ' JSON')).toMatchObject({ status: 'unchanged', path });
  expect(await one(alex, file, 'claude')).toMatchObject({ status: 'unchanged', id });
  const again = await one(alex, path, 'pi');
  expect(spoken(await itemsOf(alex, 'pi', again.id)).slice(1)).toEqual([ITEMS[0].text, 'Let me look.', 'Fixed.']);
});

test('a file that has grown is added to its session, one that was edited forks, and secrets are masked', async () => {
  const alex = machine();
  const secret = fakeSecret();
  const save = (...texts) =>
    alex.write('chat.json', spelled(texts.map((text) => ({ kind: 'message', role: 'user', text }))));
  const { id } = await one(alex, save('cat'), 'claude');
  expect(await one(alex, save('cat', `Use ${secret}`), 'claude')).toMatchObject({ status: 'updated', id });
  expect(spoken(await itemsOf(alex, 'claude', id)).at(-1)).toMatch(/^Use \[REDACTED/);
  expect((await one(alex, save('dog'), 'claude')).status).toBe('forked');
});

test.each([
  ['', /it is empty/],
  ['{\n"format": "baton-conversation",\n"items": [1 2]}', /not valid JSON, at line 3/],
  [Buffer.from(spelled(ITEMS), 'utf16le'), /not UTF-8/],
  ['[]', /it must be an object/],
  ['{"items":[]}', /format must be "baton-conversation"/],
  [spelled(ITEMS, { version: 2 }), /version must be 1/],
  [spelled(ITEMS, { project: 'app' }), /project must be an absolute path/],
  [spelled([]), /holds no message/],
  [spelled([{ kind: 'constructor' }]), /items\[0\]\.kind must be "message" or/],
  [spelled([{ ...ITEMS[0], role: 'system' }]), /items\[0\]\.role must be "user" or "assistant"/],
  [spelled([{ ...ITEMS[0], time: 'noon' }]), /items\[0\]\.time must be a time/],
  [spelled([{ ...ITEMS[0], calls: [] }]), /items\[0\]\.calls is not known/],
  [spelled([ITEMS[0], ITEMS[4]]), /items\[1\]\.id names no call/],
])('bad input %# is refused with its place', async (text, message) => {
  const alex = machine();
  await expect(one(alex, alex.write('chat.json', text), 'claude')).rejects.toThrow(message);
});
