import { appendFileSync, existsSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { format } from '../../../src/agents/claude/format.ts';
import { BusyError, land, pack } from '../../../src/index.ts';
import { TRANSCRIPT } from '../../../src/session/adapter.ts';
import { fileAt } from '../../../src/session/files.ts';
import {
  assistant,
  attachment,
  call,
  folderOf,
  recordsOf,
  store,
  transcriptOf,
  turn,
  user,
  writeSession,
} from '../../support/agents/claude.js';
import { plainTar } from '../../support/bundles.js';
import { fakeSecret, filesAndFolders, machine, randomText, textBelow } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const packed = async (from, options) =>
  (await pack({ host: from.host, out: join(from.root, randomText(8)), ...options })).path;
const thinking = assistant([{ type: 'thinking', thinking: 'PONDER', signature: 'c2lnbmVk' }]);
const DAY_MS = 86_400_000;

test('the whole session travels, masked, and lands too new for the clean-up', async () => {
  const [alex, sam, secret] = [machine(), machine('sam', 'dev/web'), fakeSecret()];
  const id = crypto.randomUUID();
  const side = (who) => `${folderOf(who.project)}/${id}`;
  const overflow = (who) => join(who.home, side(who), 'tool-results/out.txt');
  writeSession(alex, [user(`Saved to ${overflow(alex)}`, { slug: 'calm-otter' })], { id });
  alex.write(`${side(alex)}/tool-results/out.txt`, `${alex.project}/x ${secret}`);
  alex.write(`${side(alex)}/subagents/agent-a1.jsonl`, `${JSON.stringify(user(secret))}\n`);
  alex.write(`${side(alex)}/custom-title.json`, JSON.stringify({ customTitle: `With ${secret}` }));
  alex.write(`.claude/tasks/${id}/1.json`, '{\n  "subject": "Ship"\n}');
  alex.write('.claude/plans/calm-otter.md', '# The plan');
  alex.write('.claude/plans/unrelated.md', 'UNRELATED');
  alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'UNRELATED');
  const longAgo = new Date(Date.now() - 35 * DAY_MS);
  for (const { path } of filesAndFolders(alex.home)) utimesSync(path, longAgo, longAgo);

  const bundle = await packed(alex, { ids: [id] });
  expect(plainTar(bundle).toString()).not.toMatch(new RegExp(`${secret.slice(4, 14)}|UNRELATED`));
  const { cleanUps } = await land(bundle, { host: sam.host });
  expect(store.text(sam, id)).toContain(`Saved to ${overflow(sam)}`);
  expect(readFileSync(overflow(sam), 'utf8')).toMatch(new RegExp(`^${sam.project}/x \\[REDACTED:.*#1\\]$`));
  for (const name of [`${side(sam)}/subagents/agent-a1.jsonl`, `${side(sam)}/custom-title.json`])
    expect(sam.read(name)).toContain('#1]');
  expect([sam.read(`.claude/tasks/${id}/1.json`), sam.read('.claude/plans/calm-otter.md')]).toEqual([
    '{\n  "subject": "Ship"\n}',
    '# The plan',
  ]);
  for (const { path, isFile } of filesAndFolders(join(sam.home, '.claude'))) {
    expect(statSync(path).mtimeMs).toBeGreaterThan(Date.now() - DAY_MS);
    expect(statSync(path).mode & 0o777).toBe(isFile ? 0o600 : 0o700);
  }
  expect(cleanUps).toMatchObject([
    { deletesOn: expect.stringMatching(/^\d{4}-\d\d-\d\d$/), setting: 'cleanupPeriodDays' },
  ]);
});

test("keep raises the retention setting and leaves the file's layout", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  writeSession(alex, [user('Hi')]);
  sam.write('.claude/settings.json', '{\n\t"theme": "dark"\n}\n');
  await land(await packed(alex, { last: true }), { host: sam.host, keep: true });
  expect(sam.read('.claude/settings.json')).toBe('{\n\t"theme": "dark",\n\t"cleanupPeriodDays": 3650\n}\n');
});

test('the newest session of an export stays the newest', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const ids = [3, 1, 2].map((age) => {
    const { id, path } = writeSession(alex, [user(`Aged ${age}`)]);
    utimesSync(path, 1e9 - age, 1e9 - age);
    return id;
  });
  await land(await packed(alex, { all: true }), { host: sam.host });
  const time = (id) => statSync(transcriptOf(sam, id)).mtimeMs;
  expect(ids.toSorted((a, b) => time(a) - time(b))).toEqual([ids[0], ids[2], ids[1]]);
});

test('a session that Claude Code has open is not added to, but a dead marker is no obstacle', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const id = store.seed(alex, { project: alex.project, turns: [['Hi', 'Hello']] });
  await land(await packed(alex, { ids: [id] }), { host: sam.host });
  store.addTurn(sam, id, ['More', 'WALRUS']);
  const back = await packed(sam, { ids: [id] });
  alex.write('.claude/sessions/1.json', JSON.stringify({ pid: process.pid, sessionId: id }));
  await expect(land(back, { host: alex.host })).rejects.toThrow(BusyError);
  expect((await alex.baton(['import', back, '--yes'])).code).toBe(3);
  alex.write('.claude/sessions/1.json', JSON.stringify({ pid: 2 ** 30, sessionId: id }));
  appendFileSync(transcriptOf(alex, id), '{"torn":');
  await land(back, { host: alex.host });
  expect(store.text(alex, id)).toMatch(/\{"torn":\n.*More.*WALRUS/s);
});

describe("one's own export", () => {
  function exported(text = 'Hi') {
    const alex = machine();
    const project = '/srv/app';
    const { id } = writeSession(
      alex,
      [
        { type: 'permission-mode', permissionMode: 'plan' },
        user(text.replace('~', alex.home)),
        attachment('date'),
        thinking,
        assistant('Hello'),
      ],
      { project },
    );
    alex.write(`.claude/file-history/${id}/ab12@v1`, 'old text');
    return { alex, id };
  }

  test('a later trusted import adds what the first left out, and keeps the turns since', async () => {
    const [{ alex, id }, sam] = [exported(), machine('sam')];
    const bundle = await packed(alex, { all: true });
    await land(bundle, { host: sam.host });
    expect(textBelow(sam.home)).not.toMatch(/PONDER|permission-mode|old text/);
    store.addTurn(sam, id, ['More', 'WALRUS']);
    expect((await land(bundle, { host: sam.host, trust: true })).sessions).toMatchObject([{ status: 'updated' }]);
    expect(store.text(sam, id).startsWith(store.text(alex, id))).toBe(true);
    expect(recordsOf(sam, id)).toHaveLength(8);
    expect(sam.read(`.claude/file-history/${id}/ab12@v1`)).toBe('old text');
    expect((await land(bundle, { host: sam.host, trust: true })).sessions).toMatchObject([{ status: 'unchanged' }]);
  });

  test('loses its reasoning where a path before it changes', async () => {
    const [{ alex, id }, sam] = [exported('See ~/.zshrc'), machine('sam')];
    const { leftOut } = await land(await packed(alex, { all: true }), { host: sam.host, trust: true });
    expect(leftOut['reasoning blocks']).toBe(1);
    expect(recordsOf(sam, id).map(({ type }) => type)).toEqual(['permission-mode', 'user', 'attachment', 'assistant']);
  });

  test('leaves reasoning behind for a session with a secret, even one that was only found in another', async () => {
    const value = randomText(18);
    const { alex, id } = exported(`I tried ${value} first`);
    writeSession(alex, [user(`ADMIN_PASSWORD=${value}`)]);
    alex.write(`.claude/file-history/${id}/cd34@v1`, `password ${value}`);
    const bundle = await packed(alex, { all: true });
    expect(plainTar(bundle).toString()).not.toContain('PONDER');
    const sam = machine('sam');
    await land(bundle, { host: sam.host, trust: true });
    expect(['ab12', 'cd34'].map((name) => existsSync(join(sam.home, `.claude/file-history/${id}/${name}@v1`)))).toEqual(
      [true, false],
    );
  });

  test('never replaces the unmasked original', async () => {
    const secret = fakeSecret();
    const { alex } = exported(secret);
    const before = alex.snapshot();
    expect((await land(await packed(alex, { all: true }), { host: alex.host, trust: true })).sessions).toMatchObject([
      { status: 'unchanged' },
    ]);
    expect(alex.snapshot()).toEqual(before);
  });
});

describe.skipIf(lacks('claude'))('the real Claude Code', () => {
  test("does not arm a sender's schedule, though it arms its own again", async () => {
    const [alex, sam, id] = [machine(), machine('sam'), crypto.randomUUID()];
    await turn(alex, 'Remind me', ['--session-id', id], {
      script: [[call('CronCreate', { cron: '7 3 * * *', prompt: 'WAKE-UP' })]],
    });
    await land(await packed(alex, { ids: [id] }), { host: sam.host });
    const scheduled = async (who) => {
      const { messages } = JSON.parse(
        await turn(who, 'What is set?', ['--resume', id], { script: [[call('CronList', {})]] }),
      );
      return JSON.stringify(messages.findLast(({ content }) => content[0]?.type === 'tool_result'));
    };
    expect(await scheduled(alex)).toContain('WAKE-UP');
    expect(await scheduled(sam)).not.toContain('WAKE-UP');
  });

  test('gets a prompt that was typed while the model worked', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const { id } = writeSession(alex, [
      user('Start'),
      attachment('queued_command', { prompt: 'ALSO-THIS', commandMode: 'prompt' }),
      assistant('Done'),
    ]);
    await land(await packed(alex, { ids: [id] }), { host: sam.host });
    expect(await turn(sam, 'Next', ['--resume', id])).toContain('ALSO-THIS');
  });
});

describe('the closing note of a long log hangs from its leaf', () => {
  const named = (leafUuid) => ({ type: 'last-prompt', leafUuid });
  const long = assistant('word '.repeat(100_000), { uuid: 'long' });
  test.each([
    ['that its end names', [long, user('Next', { uuid: 'leaf' }), named('leaf')]],
    [
      'below the one that its end names',
      [long, user('Next', { uuid: 'a' }), named('a'), user('More', { uuid: 'leaf' })],
    ],
    ['below one that is named far back', [named('first'), long, user('Next', { uuid: 'leaf' })]],
    ['that is named, but lies far back', [{ ...long, uuid: 'leaf' }, named('leaf')]],
    [
      'and not from a later branch',
      [long, user('Next', { uuid: 'leaf' }), named('leaf'), user('Again', { parentUuid: 'first' })],
    ],
  ])('%s', (_, records) => {
    const { id, path } = writeSession(machine(), [user('Start', { uuid: 'first' }), ...records]);
    const [note] = format.writeNote(fileAt(TRANSCRIPT, path), { text: 'Note', id: 'note', sessionId: id, time: 0 });
    expect(note.parentUuid).toBe('leaf');
  });
});
