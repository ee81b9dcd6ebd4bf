import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findSessions } from '../../src/flows/select.ts';
import { syncForget } from '../../src/flows/sync/machine/forget.ts';
import { renaming } from '../../src/flows/sync/machine/revise.ts';
import { sync } from '../../src/flows/sync/run.ts';
import { syncInit, syncLog, syncRestore, syncStatus } from '../../src/index.ts';
import { commit } from '../../src/journal/index.ts';
import { Stage } from '../../src/journal/stage.ts';
import { assistant, store as claude, folderOf, transcriptOf, user, writeSession } from '../support/agents/claude.js';
import { agents } from '../support/agents.js';
import { fakeSecret, jsonLines, machine, randomText, textBelow } from '../support/machine.js';
import { checkout, fleet, PASSPHRASE, seed } from '../support/sync.js';

const IDLE = { received: [], sent: [], notes: [] };
const run = ({ host }, options) => sync({ host, ...options });
const titleOf = async ({ host }, id) => (await findSessions(host, { ids: [id] })).stored[0].session.title;

async function inTurn(...computers) {
  for (const computer of computers) await run(computer);
}

async function two() {
  const [desk, laptop] = [await checkout('alex', 'work/app'), await checkout('al', 'dev/web')];
  return { desk, laptop, ...(await fleet(desk, laptop)) };
}

test('every agent carries a session whole, there and back', async () => {
  const { desk, laptop, remote } = await two();
  const secret = fakeSecret();
  const ids = new Map();
  for (const { store } of agents) {
    for (const each of [desk, laptop]) await store.prepare?.(each);
    ids.set(
      store,
      await store.seed(desk, { project: desk.project, turns: [[`Use ${secret} in ${desk.project}/a`, 'HERON']] }),
    );
  }
  expect(JSON.stringify(await run(desk))).not.toContain(secret);
  expect(await run(laptop)).toMatchObject({ waiting: [], notes: [] });
  for (const [store, id] of ids) {
    expect(await store.text(laptop, id)).toContain(`Use ${secret} in ${laptop.project}/a`);
    await store.addTurn(laptop, id, ['More', 'WALRUS']);
  }
  const sent = (await run(laptop)).sent.filter(({ status }) => status !== 'revised');
  expect(sent.map(({ status }) => status)).toEqual(agents.map(() => 'grown'));
  await inTurn(desk, laptop, desk);
  for (const [store, id] of ids) expect(await store.text(desk, id)).toContain('WALRUS');
  for (const each of [desk, laptop]) expect(await run(each)).toMatchObject(IDLE);
  expect(remote.everything().toString('latin1')).not.toMatch(/HERON|alex|claude/);
});

test('a title follows in each agent that can be given one', async () => {
  const { desk, laptop } = await two();
  const named = agents.filter(({ name }) => ['codex', 'opencode', 'pi', 'qwen', 'gemini'].includes(name));
  const ids = [];
  for (const { store } of named) {
    for (const each of [desk, laptop]) await store.prepare?.(each);
    ids.push(await store.seed(desk, { project: desk.project, turns: [['Hello', 'Hi']] }));
  }
  await inTurn(desk, laptop);
  const context = { host: desk.host, stage: new Stage(desk.host) };
  const changes = (await findSessions(desk.host, {})).stored.flatMap((item) => renaming(item, 'Renamed', context));
  await commit(desk.host, { kind: 'repair', summary: '', sessions: [] }, changes);
  await inTurn(desk, laptop);
  for (const id of ids) expect(await titleOf(laptop, id)).toBe('Renamed');
  expect(await run(laptop)).toMatchObject(IDLE);
});

test("no report shows a value of the project's .env that stands in a title", async () => {
  const { desk, laptop } = await two();
  // It is long enough for a short title to cut it.
  const value = randomText(130);
  for (const { project } of [desk, laptop]) writeFileSync(join(project, '.env'), `API_TOKEN=${value}\n`);
  const id = claude.seed(desk, { project: desk.project, turns: [[`Try ${value}`, 'Hi']] });
  const { host } = laptop;
  const lists = [
    (await run(desk)).sent,
    (await syncStatus({ host })).store,
    (await run(laptop)).received,
    await syncLog({ host }),
    (await syncRestore({ host, ids: [id] })).sessions,
    (await syncForget({ host, ids: [id], dryRun: true })).forgotten,
  ];
  expect(lists.map(([{ title }]) => title)).toEqual(Array(6).fill('Try [REDACTED:token#1]'));
});

test('a second account stays one', async () => {
  const { desk, laptop } = await two();
  const id = seed(desk, 'HERON');
  renameSync(join(desk.home, '.claude'), join(desk.home, '.claude-work'));
  seed(desk);
  await inTurn(desk, laptop);
  expect(laptop.read(`${folderOf(laptop.project).replace('.claude', '.claude-work')}/${id}.jsonl`)).toContain('HERON');
  expect(claude.dump(laptop)).not.toContain('HERON');
  for (const each of [desk, laptop]) expect(await run(each)).toMatchObject(IDLE);
});

test('a project is matched by remote, else by its place, and waits until it is here', async () => {
  const [desk, laptop] = [await checkout('alex', 'work/app'), machine('al', 'other')];
  const { remote } = await fleet(desk);
  const joining = { host: laptop.host, machine: true, remote: remote.path };
  await expect(syncInit({ ...joining, passphrase: 'not the one at all' })).rejects.toThrow(/passphrase/);
  mkdirSync(join(desk.home, 'notes'));
  const [inCode, inNotes] = [
    seed(desk, 'Code', join(desk.project, 'api')),
    seed(desk, 'Notes', join(desk.home, 'notes')),
  ];
  mkdirSync(join(desk.project, 'api'));
  await run(desk);
  expect(await syncInit({ ...joining, passphrase: PASSPHRASE })).toMatchObject({ history: 'joined', sessions: 2 });
  for (const _ of [1, 2]) expect((await run(laptop)).waiting).toHaveLength(2);

  mkdirSync(join(laptop.home, 'notes'));
  expect(await run(laptop)).toMatchObject({
    received: [{ id: inNotes }],
    waiting: [{ project: 'example.com/acme/app' }],
  });
  await laptop.git(['init', '--quiet']);
  await laptop.git(['remote', 'add', 'origin', 'git@example.com:acme/app']);
  expect(await run(laptop)).toMatchObject({ received: [{ id: inCode }], waiting: [] });
  expect(transcriptOf(laptop, inCode)).toContain(folderOf(join(laptop.project, 'api')));
});

test('memory, plans, tasks and titles follow without a turn, and edits on both sides survive', async () => {
  const { desk, laptop } = await two();
  const { id } = writeSession(desk, [user('Plan it', { slug: 'tall-tree' }), assistant('Hi', { slug: 'tall-tree' })]);
  const [plan, task] = ['.claude/plans/tall-tree.md', (n) => `.claude/tasks/${id}/${n}.json`];
  const memory = (computer, name = 'MEMORY') => `${folderOf(computer.project)}/memory/${name}.md`;
  const rename = (computer, customTitle) =>
    appendFileSync(transcriptOf(computer, id), jsonLines([{ type: 'custom-title', customTitle, sessionId: id }]));
  desk.write(plan, 'One\n');
  desk.write(task(1), '{"subject":"One"}');
  for (const name of ['MEMORY', 'old']) desk.write(memory(desk, name), `See ${desk.project}/a\n`);
  await inTurn(desk, laptop);
  expect(laptop.read(memory(laptop))).toBe(`See ${laptop.project}/a\n`);

  laptop.write(plan, 'Two\n');
  laptop.write(task(2), '{"subject":"Two"}');
  rmSync(join(laptop.home, memory(laptop, 'old')));
  rename(laptop, 'Renamed');
  expect((await syncStatus({ host: laptop.host })).local.map(({ title }) => title).sort()).toEqual([
    'memory/old.md',
    'plans/tall-tree.md',
    'tasks/2.json',
    'title',
  ]);
  await run(laptop);
  expect((await syncStatus({ host: desk.host })).store).toHaveLength(4);
  await run(desk);
  expect([desk.read(plan), desk.read(task(2)), await titleOf(desk, id)]).toEqual([
    'Two\n',
    '{"subject":"Two"}',
    'Renamed',
  ]);
  expect(existsSync(join(desk.home, memory(desk, 'old')))).toBe(false);

  for (const [computer, word] of [
    [desk, 'OTTER'],
    [laptop, 'PLOVER'],
  ]) {
    for (const path of [plan, memory(computer)]) computer.write(path, `${word}\n`);
    computer.write(task(1), `{"subject":"${word}"}`);
    rename(computer, word);
  }
  await inTurn(desk, laptop, desk, laptop, desk);
  for (const each of [desk, laptop]) {
    const tasks = textBelow(join(each.home, '.claude/tasks'));
    for (const text of [each.read(plan), each.read(memory(each)), await titleOf(each, id), tasks])
      expect(text.match(/OTTER|PLOVER/g).sort()).toEqual(['OTTER', 'PLOVER']);
    expect(await run(each)).toMatchObject(IDLE);
  }
});

test('the set-up and stored state land only with trust', async () => {
  const { desk, laptop } = await two();
  const mode = { type: 'permission-mode', permissionMode: 'acceptEdits' };
  const { id } = writeSession(desk, [user('One'), mode, assistant('Hi')]);
  desk.write('.claude/settings.json', '{"model":"opus"}');
  desk.write('.claude/themes/dusk.json', '{}');
  desk.write('.claude/hooks/check.sh', `cd ${desk.home}\n`);
  await run(desk);
  claude.addTurn(desk, id, ['Two', 'Done']);
  await inTurn(desk, laptop);
  expect(claude.dump(laptop)).not.toMatch(/opus|acceptEdits|cd \//);
  await syncRestore({ host: laptop.host, trust: true, all: true });
  expect(laptop.read('.claude/settings.json')).toContain('opus');
  expect(laptop.read('.claude/themes/dusk.json')).toBe('{}');
  expect(laptop.read('.claude/hooks/check.sh')).toBe(`cd ${laptop.home}\n`);
  expect(claude.text(laptop, id)).toMatch(/acceptEdits[\s\S]*"date"[\s\S]*Done/);
});

test('a deleted session stays stored and away, until it is asked for', async () => {
  const { desk, laptop } = await two();
  const [id] = [seed(desk, 'About rate limits'), seed(desk)];
  await inTurn(desk, laptop);
  rmSync(transcriptOf(desk, id));
  claude.addTurn(laptop, id, ['More', 'WALRUS']);
  await run(laptop);
  expect(await run(desk)).toMatchObject({ received: [], deleted: [{ id }] });
  await syncRestore({ host: desk.host, all: true });
  expect(transcriptOf(desk, id)).toBeUndefined();
  expect(await syncLog({ host: desk.host, search: 'walrus' })).toMatchObject([{ id, turns: 2 }]);
  await syncRestore({ host: desk.host, ids: [id] });
  expect(claude.text(desk, id)).toContain('WALRUS');
});

test("forget leaves nothing in any store or in the remote's history, even from a machine that was offline", async () => {
  const { desk, laptop, remote, storeOf } = await two();
  const git = (folder, ...args) => execFileSync('git', ['-C', folder, ...args], { env: desk.env }).toString();
  const largest = (folder, ...args) => Math.max(...git(folder, ...args).match(/\d+$/gm));
  const noise = () => randomBytes(60_000).toString('base64');
  const kept = seed(desk);
  const id = seed(desk, `TAKEOVER ${noise()}`);
  await inTurn(desk, laptop);
  renameSync(remote.path, `${remote.path}.away`);
  claude.addTurn(laptop, id, [noise(), 'Done']);
  claude.addTurn(laptop, kept, ['More', 'WALRUS']);
  expect(await run(laptop)).toMatchObject({ unsent: true, offline: expect.stringContaining('last fetch') });
  renameSync(`${remote.path}.away`, remote.path);

  await syncForget({ host: desk.host, ids: [id] });
  claude.addTurn(desk, id, [noise(), 'Done']);
  await inTurn(laptop, desk, laptop);
  git(remote.path, 'gc', '--quiet', '--prune=now');
  for (const folder of [remote.path, storeOf(desk), storeOf(laptop)])
    expect(largest(folder, 'cat-file', '--batch-all-objects', '--batch-check')).toBeLessThan(20_000);
  for (const each of [desk, laptop]) {
    expect(new Set((await syncLog({ host: each.host })).map((entry) => entry.id))).toEqual(new Set([kept]));
    expect(textBelow(storeOf(each)).includes('TAKEOVER')).toBe(false);
    expect(claude.text(each, kept)).toContain('WALRUS');
  }
});

describe('the remote', () => {
  test('cannot add a push, not even a copy of a real one', async () => {
    const { desk, laptop, remote } = await two();
    seed(desk);
    await run(desk);
    for (const file of remote.files().filter((path) => path.includes('/')))
      remote.tamper(file.replace(/^\d{4}/, '2001'), remote.read(file));
    await expect(run(laptop)).rejects.toThrow(/damaged.*Nothing was taken/);
    expect(claude.dump(laptop)).toBe('');
  });

  test('gets a large push in parts, and only the rest after it has refused one', async () => {
    const { desk, laptop, remote } = await two();
    const { id } = writeSession(desk, [user('Look'), assistant(randomBytes(36 << 20).toString('base64'))]);
    const [hook, log] = [join(remote.path, 'hooks/pre-receive'), join(desk.temp, 'sizes')];
    const script = `#!/bin/sh\ndu -sk "$GIT_QUARANTINE_PATH" >> '${log}'\n`;
    writeFileSync(hook, `${script}! sed '$d' '${log}' | grep -qE '^[0-9]{5}'\n`, { mode: 0o755 });
    await expect(run(desk)).rejects.toThrow('rejected');
    expect(await run(laptop)).toMatchObject(IDLE);
    writeFileSync(hook, script);
    await inTurn(desk, laptop);
    const sizes = readFileSync(log, 'utf8').match(/^\d+/gm).map(Number);
    expect(sizes.filter((size) => size > 10_000)).toHaveLength(1);
    expect(Math.max(...sizes)).toBeLessThan(34_000);
    expect(claude.text(laptop, id).length).toBeGreaterThan(48 << 20);
  });
});
