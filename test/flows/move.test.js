import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listSessions, moveProject, planMove } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { assistant, folderOf, recordsOf, transcriptOf, user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, jsonLines, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const CHAT = [user('Hello'), assistant('Hi')];

function setUp(path = 'work/app') {
  const alex = machine('alex', path);
  const to = join(alex.home, 'work/the shop');
  const mv = (source = alex.project, destination = to, more = {}) =>
    moveProject({ host: alex.host, source, destination, ...more });
  const places = async () =>
    Object.fromEntries((await listSessions({ host: alex.host })).sessions.map(({ id, project }) => [id, project]));
  alex.write(`${path}/main.js`, 'code');
  return { alex, from: alex.project, to, mv, places };
}

const undoLast = ({ host }) => undo(host, planUndo(host));

function furnish(alex) {
  const from = alex.project;
  const said = `Read ${from}/main.js with ${fakeSecret()}`;
  const thinking = { type: 'thinking', thinking: from, signature: 'c2lnbmVk' };
  const { id, path } = writeSession(alex, [user(said), assistant([thinking])]);
  appendFileSync(path, `{"type": "relocated", "relocatedCwd": ${JSON.stringify(from)}}\r\n{"type":"us`);
  utimesSync(path, 1_700_000_000, 1_700_000_000);
  const backups = { 'own.js': { realParentDir: `${from}/api` }, [`${from}/main.js`]: { realParentDir: from } };
  const inner = writeSession(
    alex,
    [...CHAT, { type: 'file-history-snapshot', snapshot: { trackedFileBackups: backups } }],
    { project: `${from}/api` },
  );
  const sibling = writeSession(alex, CHAT, { project: `${from}2` });
  alex.write(`${folderOf(from)}/${id}/subagents/agent-a.jsonl`, jsonLines([user('Sub', { cwd: from })]));
  alex.write(`${folderOf(from)}/memory/MEMORY.md`, 'Remember');
  alex.write(`${folderOf(`${from}/lib`)}/memory/MEMORY.md`, 'No session is left');
  alex.write('.claude/history.jsonl', jsonLines([`${from}2`, from].map((project) => ({ display: from, project }))));
  const projects = { [from]: { hasTrustDialogAccepted: true }, [`${from}/lib`]: {}, [`${from}2`]: {} };
  alex.write('.claude.json', JSON.stringify({ userID: 'u', projects }, null, 2));
  return { id, inner: inner.id, sibling: sibling.id, said, thinking };
}

test('moves the directory and its history, and changes only location fields', async () => {
  const { alex, from, to, mv, places } = setUp();
  const { id, inner, sibling, said, thinking } = furnish(alex);
  const result = await mv();
  expect(result).toMatchObject({ directory: 'moved', agents: [{ agent: 'claude' }] });
  expect(result.sessions.map((session) => session.id)).toEqual([inner, id]);
  expect([existsSync(from), existsSync(join(alex.home, folderOf(from)))]).toEqual([false, false]);
  expect(alex.read('work/the shop/main.js')).toBe('code');
  expect(await places()).toEqual({ [id]: to, [inner]: `${to}/api`, [sibling]: `${from}2` });

  const text = alex.read(`${folderOf(to)}/${id}.jsonl`);
  for (const part of [said, JSON.stringify(thinking), `"relocatedCwd": "${to}"}\r\n{"type":"us`])
    expect(text).toContain(part);
  expect(statSync(transcriptOf(alex, id)).mtimeMs).toBe(1_700_000_000_000);
  expect(JSON.parse(alex.read(`${folderOf(to)}/${id}/subagents/agent-a.jsonl`)).cwd).toBe(to);
  expect(recordsOf(alex, inner).at(-1).snapshot.trackedFileBackups).toEqual({
    'own.js': { realParentDir: `${to}/api` },
    [`${to}/main.js`]: { realParentDir: to },
  });
  expect(alex.read(`${folderOf(to)}/memory/MEMORY.md`)).toBe('Remember');
  expect(alex.read(`${folderOf(`${to}/lib`)}/memory/MEMORY.md`)).toBe('No session is left');
  expect(alex.read('.claude/history.jsonl')).toBe(
    jsonLines([`${from}2`, to].map((project) => ({ display: from, project }))),
  );
  expect(Object.keys(JSON.parse(alex.read('.claude.json')).projects)).toEqual([to, `${to}/lib`, `${from}2`]);
});

test('a dry run changes nothing, and both moving back and undo restore every byte', async () => {
  const { alex, from, to, mv } = setUp();
  furnish(alex);
  const before = alex.snapshot();
  expect((await mv(from, to, { dryRun: true })).sessions).toHaveLength(2);
  expect(alex.snapshot(null)).toEqual(before);
  await mv('../app/', '~/work/the shop/');
  await mv(to, from);
  expect(alex.snapshot()).toEqual(before);
  await mv(from, join(alex.home, 'new/parents/app'));
  await undoLast(alex);
  expect(alex.snapshot()).toEqual(before);
});

test("moves the paths that Claude Code keeps of a repository's clones and its active worktree", async () => {
  const { alex, from, to, mv } = setUp();
  const config = (at) => {
    const activeWorktreeSession = { originalCwd: at, worktreePath: `${at}/.claude/worktrees/a`, worktreeName: 'a' };
    const projects = { [at]: { activeWorktreeSession, lastPrompt: from } };
    return JSON.stringify({ githubRepoPaths: { 'acme/app': [`${from}2`, at] }, projects }, null, 2);
  };
  writeSession(alex, CHAT);
  alex.write('.claude.json', config(from));
  await mv();
  expect(alex.read('.claude.json')).toBe(config(to));
});

test('undo keeps prompts that were typed elsewhere since', async () => {
  const { alex, mv } = setUp();
  furnish(alex);
  const before = alex.read('.claude/history.jsonl');
  await mv();
  const later = jsonLines([{ display: 'Later', project: '/elsewhere' }]);
  appendFileSync(join(alex.home, '.claude/history.jsonl'), later);
  await undoLast(alex);
  expect(alex.read('.claude/history.jsonl')).toBe(before + later);
});

test('splits a history folder that another project shares, and joins it again', async () => {
  const { alex, from, to, mv, places } = setUp('work/a_b');
  const other = join(alex.home, 'work/a-b');
  const [ours, theirs] = [from, other].map((project) => writeSession(alex, CHAT, { project }));
  alex.write(`${folderOf(from)}/memory/MEMORY.md`, 'Both');
  const before = alex.snapshot();
  await mv();
  expect(await places()).toEqual({ [ours.id]: to, [theirs.id]: other });
  expect(transcriptOf(alex, theirs.id)).toBe(theirs.path);
  for (const project of [other, to]) expect(alex.read(`${folderOf(project)}/memory/MEMORY.md`)).toBe('Both');
  await mv(to, from);
  expect(alex.snapshot()).toEqual(before);
});

test('renames a project whose history folder keeps its name', async () => {
  const { alex, from, mv, places } = setUp('work/a_b');
  const { id } = writeSession(alex, CHAT);
  await mv(from, '../a-b');
  expect(await places()).toEqual({ [id]: join(alex.home, 'work/a-b') });
});

test("takes the folder that one of the project's own subdirectories leaves", async () => {
  const { alex, from, mv, places } = setUp('work/app');
  const [outer, inner] = [from, `${from}/web`].map((project) => writeSession(alex, CHAT, { project }).id);
  for (const project of [from, `${from}/web`]) alex.write(`${folderOf(project)}/memory/MEMORY.md`, project);
  const before = alex.snapshot();
  await mv(from, `${from}-web`);
  expect(await places()).toEqual({ [outer]: `${from}-web`, [inner]: `${from}-web/web` });
  expect(alex.read(`${folderOf(`${from}-web`)}/memory/MEMORY.md`)).toBe(from);
  await mv(`${from}-web`, from);
  expect(alex.snapshot()).toEqual(before);
});

describe('--state-only', () => {
  test('follows a directory that was moved by hand, also with a link left behind', async () => {
    const { alex, from, to, mv, places } = setUp();
    const { id } = writeSession(alex, CHAT);
    renameSync(from, to);
    await expect(mv()).rejects.toThrow(/does not exist.*--state-only/);
    symlinkSync(to, from);
    const since = writeSession(alex, CHAT, { project: to }).id;
    expect(await mv(from, to, { stateOnly: true })).toMatchObject({ directory: 'untouched' });
    expect(await places()).toEqual({ [id]: to, [since]: to });
    await expect(mv(from, to, { stateOnly: true })).rejects.toThrow(/No agent keeps anything/);
  });

  test.each([
    ['/Users/kim/app', '/Users/kim/app/src', '/Users/kim/app/'],
    ['C:\\Users\\kim\\app', 'C:\\Users\\kim\\app\\src', 'c:/users/kim/app'],
  ])('attaches a history copied from %s', async (root, inner, typed) => {
    const { alex, from, mv, places } = setUp();
    const ids = [root, inner].map((project) => writeSession(alex, CHAT, { project }).id);
    await mv(typed, '.', { stateOnly: true });
    expect(await places()).toEqual({ [ids[0]]: from, [ids[1]]: `${from}/src` });
  });
});

test('--merge joins two directories, keeps an equal file once, and is undone', async () => {
  const { alex, from, to, mv } = setUp();
  for (const name of ['app/src/a.js', 'the shop/src/b.js', 'the shop/main.js']) alex.write(`work/${name}`, 'code');
  const before = alex.snapshot();
  expect(await mv(from, to, { merge: true })).toMatchObject({ directory: 'merged' });
  expect(Object.keys(alex.snapshot()).sort()).toEqual([
    'work',
    ...['', '/main.js', '/src', '/src/a.js', '/src/b.js'].map((name) => `work/the shop${name}`),
  ]);
  await undoLast(alex);
  expect(alex.snapshot()).toEqual(before);
});

test.skipIf(lacks('git')).each([false, true])('git worktrees keep working (state only: %s)', async (stateOnly) => {
  const { alex, from, to, mv, places } = setUp();
  const [inside, outside] = ['.claude/worktrees/feat', join(alex.home, 'hotfix')];
  for (const args of [
    ['init'],
    ['commit', '--allow-empty', '-m', 'First'],
    ['worktree', 'add', inside],
    ['worktree', 'add', outside],
  ])
    await alex.git(args);
  const { id } = writeSession(alex, CHAT, { project: join(from, inside) });
  if (stateOnly) renameSync(from, to);
  await mv(from, to, { stateOnly });
  expect(await places()).toEqual({ [id]: join(to, inside) });
  expect(await alex.git(['branch', '--show-current'], join(to, inside))).toBe('feat');
  expect(await alex.git(['branch', '--show-current'], outside)).toBe('hotfix');
  await mv(outside, `${outside}2`);
  expect(await alex.git(['worktree', 'list'], to)).not.toContain('prunable');
});

describe('refuses before any change', () => {
  const at = (alex, path) => join(alex.home, path);
  test.each(
    [
      [
        'a link as the source',
        /is a link/,
        ['~/link/', '~/new'],
        (alex) => symlinkSync(alex.project, at(alex, 'link')),
      ],
      ['a link as the destination', /is a link/, ['.', '~/new'], (alex) => symlinkSync(alex.temp, at(alex, 'new'))],
      ['a file', /not a directory/, ['main.js', '~/new']],
      ['an empty path', /is empty/, ['', '~/new']],
      ['the same path', /both the source and the destination/, ['.', '../app/']],
      ['a move into itself', /is inside/, ['.', 'old']],
      ['a move onto its parent', /is inside/, ['.', '..', { merge: true }]],
      ['the home', /home directory/, ['~', '~/../new']],
      ["an agent's data", /data of Claude Code/, ['~/.claude/projects', '~/new']],
      ["a move into an agent's data", /data of Claude Code/, ['.', '~/.claude/app']],
      ['an existing destination', /already exists/, ['.', '~/new'], (alex) => mkdirSync(at(alex, 'new'))],
      [
        'conflicting files',
        /main\.js would replace/,
        ['.', '~/new', { merge: true }],
        (alex) => alex.write('new/main.js', 'edoc'),
      ],
      [
        'a folder that the naming rule does not give',
        /naming rule/,
        ['.', '~/new'],
        (alex) => renameSync(at(alex, folderOf(alex.project)), at(alex, '.claude/projects/v2_app')),
      ],
    ].map(([what, message, args, arrange]) => ({ what, message, args, arrange })),
  )('$what', async ({ message, args, arrange }) => {
    const scene = setUp();
    furnish(scene.alex);
    arrange?.(scene.alex);
    const before = scene.alex.snapshot(null);
    await expect(scene.mv(...args)).rejects.toThrow(message);
    expect(scene.alex.snapshot(null)).toEqual(before);
  });
});

test('a transcript that grows after the plan stops the commit', async () => {
  const { alex, from, to } = setUp();
  const { path } = writeSession(alex, CHAT);
  const plan = await planMove({ host: alex.host, source: from, destination: to });
  onTestFinished(plan.discard);
  appendFileSync(path, jsonLines([user('Late')]));
  await expect(plan.commit()).rejects.toThrow(/Nothing was changed/);
  expect([existsSync(to), readFileSync(path, 'utf8').includes('Late')]).toEqual([false, true]);
});

test('the command asks, gives exit 3 while an agent runs there, and prints how to resume', async () => {
  const { alex, from, to } = setUp();
  const { id } = writeSession(alex, CHAT);
  const mv = (...flags) => alex.baton(['mv', from, to, ...flags], { cwd: alex.home });
  expect(await mv()).toMatchObject({ code: 1, stdout: expect.stringMatching(/claude +1 session/) });
  alex.write('.claude/sessions/1.json', JSON.stringify({ pid: process.pid, cwd: `${from}/api` }));
  expect(await mv('--yes')).toMatchObject({ code: 3, stderr: expect.stringContaining('--ignore-running') });
  expect(existsSync(to)).toBe(false);
  expect((await mv('--yes', '--ignore-running')).stdout).toContain(`cd '${to}' && claude --resume ${id}`);
});

test('the broken database of an agent with no session there is named, and stops no move', async () => {
  const { alex, to, mv, places } = setUp();
  const { id } = writeSession(alex, CHAT);
  const database = alex.write('.local/share/kilo/kilo.db', 'This is not a database at all.');
  expect((await mv()).notes).toEqual([expect.stringMatching(`^Kilo Code's history is not updated.*${database}`)]);
  expect(await places()).toEqual({ [id]: to });
});
