import { createHash } from 'node:crypto';
import { renameSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repositoryBehind } from '../../src/agents/opencode/project.ts';
import { parseSettings, removeSetting } from '../../src/base/settings/documents.ts';
import { checkUp, listSessions, moveProject } from '../../src/index.ts';
import { folderOf, user, writeSession } from '../support/agents/claude.js';
import { undoOn } from '../support/handover.js';
import { machine } from '../support/machine.js';

// People rename a folder first and notice later.

async function repository() {
  const alex = machine();
  alex.write('work/app/api/main.js', 'code');
  await alex.git(['init']);
  await alex.git(['commit', '--allow-empty', '-m', 'First']);
  const commit = await alex.git(['rev-parse', '--short', 'HEAD']);
  const status = { type: 'attachment', attachment: { gitStatus: `Recent commits:\n${commit} First` } };
  const [from, to] = [alex.project, join(alex.home, 'work/shop')];
  const seed = (project) => writeSession(alex, [user('Hello'), status], { project });
  const moves = async () =>
    (await checkUp({ host: alex.host })).problems.flatMap(({ missing }) => missing?.moves ?? []);
  return { alex, from, to, commit, seed, moves };
}

test('doctor finds a project by a commit, also from a subdirectory, and --fix moves its history', async () => {
  const { alex, from, to, seed, moves } = await repository();
  seed(join(from, 'api'));
  renameSync(from, to);
  await alex.git(['init', 'work/unrelated'], alex.home);
  expect(await moves()).toEqual([{ from, to }]);
  expect((await alex.baton(['doctor', '--fix'], { cwd: to })).stderr).toContain('Add --yes');
  expect(await alex.json(['doctor', '--fix'], { cwd: to })).toMatchObject({ problems: [], operation: '1' });
  expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ project: join(to, 'api') }]);
});

test('doctor finds a project by its remote', async () => {
  const { alex, from, to, moves } = await repository();
  await alex.git(['remote', 'add', 'origin', 'git@github.com:Acme/app.git']);
  writeSession(alex, [user('Hello')]);
  renameSync(from, to);
  expect(await moves()).toEqual([]);
  alex.write('.claude.json', JSON.stringify({ githubRepoPaths: { 'acme/app': [from] } }));
  expect(await moves()).toEqual([{ from, to }]);
});

test("opencode's project id stands for a root commit or a remote", () => {
  const id = createHash('sha1').update('git-remote:example.com/Acme/app').digest('hex');
  const { rootCommit, hasRemote } = repositoryBehind(id);
  expect([rootCommit, hasRemote('git@example.com:Acme/app.git'), hasRemote('git@example.com:Acme/b')]).toEqual([
    id,
    true,
    false,
  ]);
  expect(repositoryBehind('global')).toBeUndefined();
});

test('doctor picks none of two clones, and takes no second clone or deleted folder for a rename', async () => {
  const { alex, from, to, seed, moves } = await repository();
  seed(join(from, 'deleted'));
  await alex.git(['clone', from, `${to}2`]);
  expect(await moves()).toEqual([]);
  seed(from);
  renameSync(from, to);
  expect(new Set((await moves()).map((move) => move.to))).toEqual(new Set([to, `${to}2`]));
  const { stdout } = await alex.baton(['doctor', '--fix', '--yes', '--json'], { cwd: to });
  expect(JSON.parse(stdout).operation).toBeUndefined();
  const yesterday = new Date(Date.now() - 86_400_000);
  utimesSync(seed(`${to}2`).path, yesterday, yesterday);
  expect(await moves()).toEqual([
    { from, to },
    { from, to },
  ]);
});

test('doctor can be told that a project is gone', async () => {
  const alex = machine();
  const gone = join(alex.home, 'spike');
  writeSession(alex, [user('Hello')], { project: join(gone, 'api') });
  expect((await alex.baton(['doctor', '--gone', '~/spoke'])).stderr).toContain('No session belongs');
  expect((await alex.baton(['doctor', '--gone', '.'])).stderr).toContain('still there');
  expect((await alex.json(['doctor', '--gone', '~/spike/'])).problems).toEqual([]);
  expect((await listSessions({ host: alex.host })).sessions).toHaveLength(1);
  await undoOn(alex);
  expect((await checkUp({ host: alex.host })).problems).toHaveLength(1);
});

test.each([false, true])('--state-only merges settings and memory (servers clash: %s)', async (clash) => {
  const alex = machine();
  const [from, to] = [join(alex.home, 'old'), alex.project];
  const db = { command: 'db' };
  const old = { mcpServers: { db, docs: { command: 'docs' } }, allowedTools: ['Read'], lastCost: 1 };
  const fresh = { mcpServers: clash ? { db: { command: 'new' } } : {}, allowedTools: ['Edit'], lastCost: 2 };
  alex.write('.claude.json', JSON.stringify({ projects: { [from]: old, [to]: fresh } }, null, 2));
  writeSession(alex, [user('Hello')], { project: from });
  alex.write(`${folderOf(from)}/memory/MEMORY.md`, '- Both\n- Old\n');
  alex.write(`${folderOf(to)}/memory/MEMORY.md`, '- New\n- Both\n');
  const before = alex.snapshot();
  const { notes } = await moveProject({ host: alex.host, source: from, destination: to, stateOnly: true });
  expect(JSON.parse(alex.read('.claude.json')).projects).toEqual({
    [to]: { mcpServers: { ...old.mcpServers, ...fresh.mcpServers }, allowedTools: ['Edit', 'Read'], lastCost: 2 },
    ...(clash && { [from]: old }),
  });
  expect(notes).toEqual(clash ? [expect.stringContaining('mcpServers.db')] : []);
  expect(alex.read(`${folderOf(to)}/memory/MEMORY.md`)).toBe('- New\n- Both\n- Old\n');
  await undoOn(alex);
  expect(alex.snapshot()).toEqual(before);
});

test.each([
  '[p.a]\nx = 1\n[p.a.deep]\ny = 1\n[p.b]\nx = 2\n',
  '[p]\na.x = 1\na.y = 1\nb = { x = 2 }\n',
  'p = { a = { x = 1 }, b = { x = 2 } }\n',
  'p = { b = { x = 2 }, a = { x = 1 } }\n',
])('an entry is removed from %j', (text) => {
  expect(parseSettings(removeSetting(text, 'c.toml', ['p', 'a']), 'c.toml')).toEqual({ p: { b: { x: 2 } } });
});
