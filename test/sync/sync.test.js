import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { normaliseRemote } from '../../src/base/git.ts';
import { land, pack, syncInit, syncLog, syncPull, syncPush, syncStatus } from '../../src/index.ts';
import { store as claude, folderOf } from '../support/agents/claude.js';
import { fakeSecret, filesAndFolders, randomText } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { checkout, pair, restoreAll, seed, sidecar } from '../support/sync.js';

const bytesIn = (folder) =>
  filesAndFolders(folder).reduce((sum, { path, isFile }) => sum + (isFile ? statSync(path).size : 0), 0);

describe('identity', () => {
  test.each([
    ['https://user:pw@example.com/acme/app.git', 'ssh://git@example.com:2222/acme/app/'],
    ['https://github.com/acme/app', 'ssh://git@ssh.github.com:443/acme/app.git'],
    ['https://acme@dev.azure.com/acme/web/_git/app', 'git@ssh.dev.azure.com:v3/acme/web/app'],
    ['https://code.example.com/scm/web/app.git', 'ssh://git@code.example.com:7999/web/app.git'],
    ['/srv/app.git', 'file:///srv/app.git/'],
  ])('%s and %s agree', (a, b) => expect(normaliseRemote(a)).toBe(normaliseRemote(b)));

  test('is the root commit without a remote, and the history follows once there is one', async () => {
    const [remote, alex] = [sidecar(), await checkout('alex', 'app', null)];
    const root = await alex.git(['rev-parse', 'HEAD']);
    await alex.git(['commit', '--allow-empty', '-m', 'Second']);
    expect(await syncInit({ host: alex.host, remote: remote.path })).toMatchObject({ identity: root });
    const id = seed(alex);
    await syncPush({ host: alex.host });

    await alex.git(['remote', 'add', 'origin', 'https://example.com/acme/app.git']);
    await expect(syncStatus({ host: alex.host })).rejects.toThrow('now known as example.com/acme/app');
    expect(JSON.parse((await alex.baton(['doctor', '--json'])).stdout).problems).toMatchObject([
      { fix: ['baton', 'sync', 'init'] },
    ]);
    await syncInit({ host: alex.host });
    expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [], sent: true });
    const sam = await checkout('sam', 'web');
    await syncInit({ host: sam.host, remote: remote.path });
    expect(await restoreAll(sam)).toMatchObject([{ id }]);
  });

  test('keeps two projects with one folder name apart, and each fetches only its own', async () => {
    const { remote, alex, sam, stores } = await pair();
    const other = await checkout('kim', 'work/app', 'https://example.com/other/app.git');
    await syncInit({ host: other.host, remote: remote.path });
    seed(other, randomText(300_000));
    await syncPush({ host: other.host });
    const id = seed(alex);
    await syncPush({ host: alex.host });
    expect(await restoreAll(sam)).toMatchObject([{ id }]);
    expect(remote.branches()).toHaveLength(2);
    expect(bytesIn(stores[1])).toBeLessThan(100_000);
  });

  test("refuses the project's own repository, and a folder that is no checkout", async () => {
    const alex = await checkout('alex', 'app');
    for (const remote of ['git@example.com:acme/app.git', '.', '.git/'])
      await expect(syncInit({ host: alex.host, remote })).rejects.toThrow("project's own repository");
    await expect(syncInit({ host: alex.host, project: alex.temp })).rejects.toThrow('not in a git repository');
    await expect(syncPush({ host: alex.host })).rejects.toThrow('baton sync init');
  });
});

describe('push', () => {
  test("stores the project's sessions alone, bound to the code, and leaves the checkout as it was", async () => {
    const { alex, sam } = await pair();
    const nested = join(alex.project, 'vendor');
    mkdirSync(nested);
    await alex.git(['init', '--quiet'], nested);
    await alex.git(['worktree', 'add', '--quiet', '-b', 'side', join(alex.home, 'side')]);
    const ids = [alex.project, join(alex.project, 'gone/api'), join(alex.home, 'side')].map((at) =>
      seed(alex, 'A', at),
    );
    for (const elsewhere of [nested, `${alex.project}-old`]) seed(alex, 'B', elsewhere);
    const onlyProject = /^(?!work\/app)/;
    const before = alex.snapshot(onlyProject);
    const secret = fakeSecret();
    await alex.json(['sync', 'push', '-m', `with ${secret}`]);
    expect(alex.snapshot(onlyProject)).toEqual(before);

    const projects = new Map((await restoreAll(sam)).map(({ id, project }) => [id, project]));
    expect(projects).toEqual(
      new Map([sam.project, join(sam.project, 'gone/api'), sam.project].map((p, i) => [ids[i], p])),
    );
    const commit = await alex.git(['rev-parse', 'HEAD']);
    const message = expect.stringMatching(/^with \[REDACTED:/);
    expect((await sam.json(['sync', 'log']))[0]).toMatchObject({ branch: 'main', commit, dirty: true, message });
  });

  test('stores only the new part, masks an old secret in it, and makes no commit of nothing', async () => {
    const { remote, alex, sam } = await pair();
    const password = randomText(18);
    const id = seed(alex, `DB_PASSWORD=${password} ${'filler '.repeat(9)}${randomText(200_000)}`);
    const side = `${folderOf(alex.project)}/${id}/tool-results`;
    alex.write(`${side}/big.txt`, randomText(100_000));
    alex.write(`${side}/small.txt`, 'first');
    await syncPush({ host: alex.host });
    const [commits, size] = [remote.commits(), bytesIn(remote.path)];
    expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [], sent: false });
    expect(remote.commits()).toEqual(commits);

    claude.addTurn(alex, id, [`try ${password} and ${fakeSecret()}`, 'Done']);
    alex.write(`${side}/small.txt`, 'later');
    await syncPush({ host: alex.host });
    expect(bytesIn(remote.path) - size).toBeLessThan(20_000);
    await restoreAll(sam);
    const masks = claude.text(sam, id).match(/\[REDACTED:[^\]]+\]/g);
    expect(new Set(masks.map((mask) => mask.split('#')[1])).size).toBe(3);
    expect(claude.text(sam, id)).not.toContain(password);
    expect(sam.read(`${folderOf(sam.project)}/${id}/tool-results/small.txt`)).toBe('later');

    const restored = bytesIn(remote.path);
    claude.addTurn(sam, id, ['More', 'Done']);
    await syncPush({ host: sam.host });
    expect(bytesIn(remote.path) - restored).toBeLessThan(20_000);
  });

  test('takes a session that stopped between two pushes for behind, not diverged', async () => {
    const { alex, sam } = await pair();
    const id = seed(alex);
    await land((await pack({ host: alex.host, ids: [id], out: alex.temp })).path, { host: sam.host });
    claude.addTurn(alex, id, ['More', 'Done']);
    await syncPush({ host: alex.host });
    expect(await syncStatus({ host: sam.host })).toMatchObject({ local: [], store: [{ id, status: 'grown' }] });
    claude.addTurn(sam, id, ['Other', 'Done']);
    const diverged = [{ id, status: 'diverged' }];
    expect(await syncStatus({ host: sam.host })).toMatchObject({ local: diverged, store: diverged });
    expect(await restoreAll(sam)).toMatchObject([{ status: 'forked', forkedFrom: id }]);
    expect((await syncPush({ host: sam.host })).sessions).toMatchObject(diverged);
  });

  test('from three machines at once loses nothing', async () => {
    const { remote, alex, sam } = await pair();
    const kim = await checkout('kim', 'code');
    await syncInit({ host: kim.host, remote: remote.path });
    const ids = [alex, sam, kim].map((computer) => seed(computer));
    await Promise.all([alex, sam, kim].map((computer) => computer.json(['sync', 'push'])));
    expect((await restoreAll(kim)).map(({ id }) => id).sort()).toEqual(ids.sort());
  });

  test('asks first, and refuses a flag of another action', async () => {
    const { remote, alex } = await pair();
    seed(alex);
    expect(await alex.baton(['sync', 'push'])).toMatchObject({ code: 1, stdout: expect.stringContaining('Hello') });
    expect((await alex.json(['sync', 'push', '--dry-run'])).sessions).toHaveLength(1);
    expect((await syncPush({ host: alex.host, dryRun: true })).sessions).toHaveLength(1);
    expect((await alex.baton(['sync', 'push', '--encrypt', '--yes'])).code).toBe(2);
    expect(await alex.baton(['sync'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Add --yes'),
    });
    expect((await alex.baton(['sync', 'restore', '--yes'])).code).toBe(2);
    expect(remote.commits()).toHaveLength(1);
  });

  test.each(['offline', 'rejected'])('that is %s is kept, and sent by the next', async (fault) => {
    const { remote, alex, sam } = await pair();
    const [id, hook] = [seed(alex), join(remote.path, 'hooks/pre-receive')];
    if (fault === 'offline') renameSync(remote.path, `${remote.path}.away`);
    else writeFileSync(hook, '#!/bin/sh\necho closed today >&2; exit 1\n', { mode: 0o755 });
    const reason = fault === 'offline' ? 'could not be read' : 'rejected the push.*closed today';
    await expect(syncPush({ host: alex.host })).rejects.toThrow(new RegExp(`${reason}.*kept on this machine`));
    expect(await syncStatus({ host: alex.host })).toMatchObject({ local: [], unsent: true });
    expect((await alex.baton(['doctor'])).stdout).toContain('Fix: baton sync push');

    if (fault === 'offline') renameSync(`${remote.path}.away`, remote.path);
    else rmSync(hook);
    expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [], sent: true });
    expect(await restoreAll(sam)).toMatchObject([{ id }]);
    expect((await alex.json(['doctor'])).sync).toMatchObject({ remote: remote.path, remoteChecked: true });
  });

  test('works without a remote, and asks before it sends it all to one that is named later', async () => {
    const { remote, alex } = await pair();
    const kim = await checkout('kim', 'code');
    await syncInit({ host: kim.host });
    const id = seed(kim);
    expect(await syncPush({ host: kim.host })).toMatchObject({ sent: false });
    await syncInit({ host: kim.host, remote: ` ${remote.path}/` });
    const commits = remote.commits();
    expect(await kim.baton(['sync', 'push'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('earlier pushes'),
    });
    expect(remote.commits()).toEqual(commits);
    await syncPush({ host: kim.host });
    expect(await restoreAll(alex)).toMatchObject([{ id }]);
  });
});

test('log, show and restore select by push, code, agent, id and index', async () => {
  const { alex, sam } = await pair();
  const first = seed(alex, 'FIRST');
  await syncPush({ host: alex.host });
  const commit = await alex.git(['rev-parse', 'HEAD']);
  await alex.git(['checkout', '--quiet', '-b', 'feature']);
  await alex.git(['commit', '--allow-empty', '-m', 'Next']);
  claude.addTurn(alex, first, ['SECOND', 'Done']);
  await syncPush({ host: alex.host });
  await alex.git(['commit', '--allow-empty', '-m', 'Last']);
  const other = seed(alex, 'OTHER');
  await syncPush({ host: alex.host });

  const indexes = async (selection) => (await syncLog({ host: alex.host, ...selection })).map(({ index }) => index);
  expect(await indexes({})).toEqual([1, 2, 3]);
  expect(await indexes({ latest: true })).toEqual([1]);
  expect(await indexes({ current: true })).toEqual([1]);
  expect(await indexes({ branch: 'feature' })).toEqual([1, 2]);
  expect(await indexes({ branch: 'main', latest: true })).toEqual([3]);
  expect(await indexes({ commit: commit.slice(0, 7).toUpperCase() })).toEqual([3]);
  expect(await indexes({ commit: 'HEAD~1' })).toEqual([2]);
  expect(await indexes({ agent: 'codex' })).toEqual([]);
  expect(await indexes({ ids: [first.slice(0, 8)] })).toEqual([2, 3]);
  await alex.git(['commit', '--allow-empty', '-m', 'Unpushed']);
  expect(await indexes({ current: true })).toEqual([1, 2]);
  await expect(indexes({ ids: ['9'] })).rejects.toThrow('no session or index "9"');

  await sam.json(['sync', 'pull']);
  expect((await sam.baton(['sync', 'log'])).stdout).toMatch(/^1 .* claude .* feature \w{10} +OTHER$/m);
  expect((await sam.baton(['sync', 'show', '2'])).stdout).toMatch(/feature[\s\S]*FIRST[\s\S]*SECOND/);
  expect((await sam.json(['sync', 'show'])).sessions).toMatchObject([{ id: other }]);
  expect((await sam.json(['sync', 'restore', '3', '--dry-run'])).notes.join()).toContain('Your checkout differs');
  expect(claude.text(sam, first)).toBe('');
  expect((await sam.json(['sync', 'restore', '3'])).sessions).toMatchObject([{ id: first, status: 'new', turns: 1 }]);
  expect((await sam.json(['sync', 'restore', first])).sessions).toMatchObject([{ status: 'updated', turns: 2 }]);
  expect((await sam.json(['history']))[0].kind).toBe('restore');
});

test.skipIf(lacks('age', 'zstd'))('an encrypted store shows nothing, and opens with stock tools', async () => {
  const [remote, alex, sam] = [sidecar(), await checkout('alex', 'app'), await checkout('sam', 'web')];
  const env = { BATON_PASSPHRASE: randomText(20) };
  const { store } = await alex.json(['sync', 'init', remote.path, '--encrypt'], { env });
  const id = seed(alex, 'HERON');
  await alex.json(['sync', 'push', '-m', 'WALRUS']);
  const stored = remote.everything().toString('latin1');
  for (const text of ['HERON', 'WALRUS', id, 'claude', 'alex', 'acme', 'main']) expect(stored).not.toContain(text);

  await expect(syncInit({ host: sam.host, remote: remote.path, passphrase: 'wrong' })).rejects.toThrow('passphrase');
  expect(readdirSync(join(sam.home, '.local/state/baton/sync'))).toEqual([]);
  expect(await sam.json(['sync', 'init', remote.path], { env })).toMatchObject({ encrypted: true, sessions: 1 });
  expect(await restoreAll(sam)).toMatchObject([{ id, title: 'HERON' }]);

  const key = alex.write('key', JSON.parse(alex.read(`${store.slice(alex.home.length)}/baton-local.json`)).identity);
  const input = remote.read(remote.files().find((file) => file.endsWith('.tar.zst.age')));
  expect(`${execFileSync('sh', ['-c', 'age -d -i "$0" | zstd -dc', key], { input })}`).toContain('HERON');

  remote.tamper('baton-sync.json', '{"format":"baton-sync","version":1,"encrypted":false}');
  seed(alex);
  await expect(syncPush({ host: alex.host })).rejects.toThrow('other encryption settings');
});

test('a plain history cannot be joined with --encrypt', async () => {
  const { remote, alex } = await pair();
  for (const { host } of [alex, await checkout('kim', 'code')])
    await expect(syncInit({ host, remote: remote.path, encrypt: true, passphrase: 'x' })).rejects.toThrow(
      'not encrypted',
    );
});

describe('damage', () => {
  const withIndex = (edit) => (remote, index) => {
    const value = JSON.parse(remote.read(index));
    edit(value);
    remote.tamper(index, JSON.stringify(value));
  };

  test.each([
    ['an altered frame', (remote, _, frame) => remote.tamper(frame, 'junk'), 'does not match its hash'],
    ['a missing frame', (remote, _, frame) => remote.tamper(frame), 'is missing'],
    ['a cut index', (remote, index) => remote.tamper(index, '{"cre'), 'cannot be read'],
    ['a link', (remote, index) => remote.tamper(index, '/etc/passwd', '120000'), 'not a plain file inside the store'],
    [
      'a climbing name',
      withIndex(({ sessions }) => sessions[0].files.push({ name: '../../x' })),
      'outside its session',
    ],
    ['a climbing directory', withIndex(({ roots }) => (roots[0].path += '/../../.ssh')), 'outside the project'],
  ])('%s on the remote is refused, and mended by the machine that has it whole', async (_, damage, message) => {
    const { remote, alex, sam } = await pair();
    const id = seed(alex);
    await syncPush({ host: alex.host });
    damage(remote, ...['index.json', '.zst'].map((end) => remote.files().find((file) => file.endsWith(end))));
    const before = sam.snapshot();
    await expect(syncPull({ host: sam.host })).rejects.toThrow(message);
    expect(await syncLog({ host: sam.host })).toEqual([]);
    expect(sam.snapshot()).toEqual(before);
    expect(await syncPush({ host: alex.host })).toMatchObject({ sent: true });
    expect(await restoreAll(sam)).toMatchObject([{ id, status: 'new' }]);
  });

  test('in the local store is named, and a new set-up recovers', async () => {
    const { remote, alex, stores } = await pair();
    const id = seed(alex);
    await syncPush({ host: alex.host });
    for (const { path, isFile } of filesAndFolders(join(stores[0], 'objects'))) {
      if (!isFile) continue;
      rmSync(path);
      writeFileSync(path, 'junk');
    }
    for (const action of ['status', 'log', 'push']) {
      const stderr = expect.stringContaining(`${stores[0]} is damaged`);
      expect(await alex.baton(['sync', action, '--yes'])).toMatchObject({ code: 1, stderr });
    }
    expect(await alex.baton(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining('is damaged') });
    renameSync(stores[0], join(alex.temp, 'aside'));
    await syncInit({ host: alex.host, remote: remote.path });
    expect(await syncLog({ host: alex.host })).toMatchObject([{ id }]);
  });
});
