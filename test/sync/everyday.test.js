import { appendFileSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { withoutCredentials } from '../../src/base/git.ts';
import { gitWords } from '../../src/carriers/git/repository.ts';
import { preparePush } from '../../src/flows/sync/push.ts';
import { moveProject, syncInit, syncPush, syncStatus } from '../../src/index.ts';
import { assistant, chained, store as claude, folderOf, user, writeSession } from '../support/agents/claude.js';
import { store as opencode } from '../support/agents/opencode.js';
import { CLI, jsonLines } from '../support/machine.js';
import { addMessages, user as prompt, assistant as reply, withDatabase } from '../support/opencode-database.js';
import { checkout, pair, restoreAll, seed } from '../support/sync.js';

const NO_DIFFERENCE = { local: [], store: [] };

describe('credentials in a remote', () => {
  test.each([
    ['https://me:ab/cd@example.com/x.git', 'https://example.com/x.git'],
    ["https://me:a b'@c@example.com/x.git", 'https://example.com/x.git'],
    ['https://example.com/x.git?private_token=abc', 'https://example.com/x.git'],
    ['https://me:pw@example.com/@acme/x.git', 'https://example.com/@acme/x.git'],
    ['https://example.com:8443/@acme/x.git', 'https://example.com:8443/@acme/x.git'],
  ])('are taken out of %s, also where git repeats it', (remote, shown) => {
    expect(withoutCredentials(remote)).toBe(shown);
    expect(gitWords(`fatal: unable to access '${remote}': no\n`)).toBe(`unable to access '${shown}': no`);
  });
});

describe('git', () => {
  test("is not let write to the project's repository under any of its names", async () => {
    const alex = await checkout('alex', 'app');
    const side = join(alex.home, 'side');
    await alex.git(['worktree', 'add', '--quiet', side]);
    for (const remote of [alex.project, join(alex.project, '.git'), 'origin'])
      await expect(syncInit({ host: alex.host, project: side, remote })).rejects.toThrow("project's own repository");
    await expect(syncInit({ host: alex.host, remote: side })).rejects.toThrow("project's own repository");
  });

  test.each([
    ['sha256', 'sha1'],
    ['sha1', 'sha256'],
  ])('that defaults to %s, with unusual settings, syncs with a %s remote that is not bare', async (usual, hash) => {
    const [alex, sam] = [await checkout('alex', 'app'), await checkout('sam', 'web')];
    const remote = join(alex.temp, 'notes');
    await alex.git(['init', '--quiet', `--object-format=${hash}`, remote]);
    for (const each of [alex, sam]) {
      await each.git(['checkout', '--quiet', '--detach']);
      each.env.GIT_DEFAULT_HASH = usual;
      const settings = ['[core]autocrlf=true', '[commit]gpgsign=true', '[user]useConfigOnly=true'];
      each.write('.gitconfig', [...settings, '[safe]bareRepository=explicit', '[transfer]fsckObjects=true'].join('\n'));
      await syncInit({ host: each.host, remote });
    }
    const id = seed(alex);
    await syncPush({ host: alex.host });
    expect(await restoreAll(sam)).toMatchObject([{ id, status: 'new' }]);
  });

  test('that is missing, or cannot read the checkout, is named as the cause', async () => {
    const alex = await checkout('alex', 'app');
    const { stderr } = await alex.baton(['sync', 'init'], { env: { PATH: alex.temp } });
    expect(stderr).toContain('git is not installed');
    writeFileSync(join(alex.project, '.git/config'), '[');
    await expect(syncInit({ host: alex.host })).rejects.toThrow(/git cannot read .*bad config/);
  });
});

describe('push', () => {
  test('keeps masking what the user once masked, by flag or in the preview', async () => {
    const { alex, sam } = await pair();
    const id = seed(alex, 'Plan for Bluebird and Nightjar');
    const first = await preparePush({ host: alex.host, mask: ['Bluebird'] });
    await first.preview.revise({ mask: ['Nightjar'] });
    await first.commit().finally(first.close);
    claude.addTurn(alex, id, ['More on Bluebird', 'And Nightjar']);
    await syncPush({ host: alex.host });
    const landed = JSON.stringify(await restoreAll(sam)) + claude.text(sam, id);
    expect(landed).toContain('More on [REDACTED:');
    expect(landed).not.toMatch(/Bluebird|Nightjar/);
  });

  test('names no worktree that has no session in it, and no time zone', async () => {
    const { remote, alex } = await pair();
    await alex.git(['worktree', 'add', '--quiet', join(alex.home, 'takeover-bid')]);
    seed(alex);
    await alex.json(['sync', 'push'], { env: { TZ: 'IST-5:30' } });
    expect(remote.everything().toString('latin1')).not.toMatch(/takeover-bid|\+0530/);
  });

  test('that is interrupted while it sends says that it is kept', async () => {
    const { remote, alex } = await pair();
    seed(alex);
    const [hook, reached] = [join(remote.path, 'hooks/pre-receive'), join(alex.temp, 'reached')];
    writeFileSync(hook, `#!/bin/sh\ntouch '${reached}'; sleep 2; exit 1\n`, { mode: 0o755 });
    const { child, finished } = alex.start(process.execPath, [CLI, 'sync', 'push', '--yes']);
    await vi.waitUntil(() => existsSync(reached), 30_000);
    child.kill('SIGINT');
    expect((await finished).stderr).toMatch(/Interrupted.*kept on this machine/);
    rmSync(hook);
    expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [], sent: true });
  });

  test('by two batons on one machine shows and lands the session once', async () => {
    const { alex, sam } = await pair();
    const id = seed(alex);
    const pushes = [await preparePush({ host: alex.host }), await preparePush({ host: alex.host })];
    await Promise.all(pushes.map((push) => push.commit().finally(push.close)));
    for (const status of await Promise.all([1, 2, 3, 4].map(() => syncStatus({ host: sam.host }))))
      expect(status).toMatchObject({ store: [{ id, status: 'new' }], notes: [] });
    claude.addTurn(alex, id, ['More', 'Done']);
    expect((await syncPush({ host: alex.host })).sessions).toMatchObject([{ status: 'grown' }]);
    expect(await restoreAll(sam)).toMatchObject([{ id, status: 'new', turns: 2 }]);
  });

  test('in the middle of a reply that opencode completes in place is made whole by the next', async () => {
    const { alex, sam } = await pair();
    for (const each of [alex, sam]) await opencode.prepare(each);
    const id = opencode.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
    const part = { type: 'text', text: 'HALF', time: { start: 1 } };
    addMessages(alex, id, [prompt('Go on'), reply([part], { time: { created: Date.now() }, finish: undefined })]);
    await syncPush({ host: alex.host });
    await restoreAll(sam);
    expect(opencode.text(sam, id)).toContain('HALF');
    for (const { host } of [alex, sam]) expect(await syncStatus({ host })).toMatchObject(NO_DIFFERENCE);

    withDatabase(alex, (run) => {
      run("UPDATE part SET data = json_set(data, '$.text', 'WHOLE', '$.time.end', 2) WHERE data LIKE '%HALF%'");
      run("UPDATE message SET data = json_set(data, '$.time.completed', time_created) WHERE data LIKE '%assistant%'");
      run('UPDATE session SET time_updated = time_updated + 1');
    });
    expect((await syncPush({ host: alex.host })).sessions).toMatchObject([{ status: 'grown' }]);
    expect(await restoreAll(sam)).toMatchObject([{ id, status: 'updated' }]);
    expect(opencode.text(sam, id).match(/HALF|WHOLE/g)).toEqual(['WHOLE']);
  });

  test("carries a subagent's later work with the next turn", async () => {
    const { alex, sam } = await pair();
    const id = seed(alex);
    const log = (computer) => `${folderOf(computer.project)}/${id}/subagents/agent-a1.jsonl`;
    const records = chained([user('Count'), assistant('HERON'), assistant('WALRUS')], { id, project: alex.project });
    const path = alex.write(log(alex), jsonLines(records.slice(0, 2)));
    await syncPush({ host: alex.host });
    await restoreAll(sam);
    appendFileSync(path, jsonLines(records.slice(2)));
    claude.addTurn(alex, id, ['More', 'Done']);
    await syncPush({ host: alex.host });
    await restoreAll(sam);
    expect(sam.read(log(sam)).match(/HERON|WALRUS/g)).toEqual(['HERON', 'WALRUS']);
  });
});

describe('status settles', () => {
  test('once a fork that two machines hold has been continued, after its notes are lost, and after a move', async () => {
    const { remote, alex, sam } = await pair();
    const kim = await checkout('kim', 'code');
    const { store } = await syncInit({ host: kim.host, remote: remote.path });
    const id = seed(alex);
    await syncPush({ host: alex.host });
    await restoreAll(sam);
    claude.addTurn(alex, id, ['Left', 'OTTER']);
    await syncPush({ host: alex.host });
    await restoreAll(kim);
    claude.addTurn(sam, id, ['Right', 'PLOVER']);
    await syncPush({ host: sam.host });
    await restoreAll(kim);
    const fork = (await restoreAll(alex)).find(({ status }) => status === 'forked');
    claude.addTurn(alex, fork.id, ['On', 'HERON']);
    await syncPush({ host: alex.host });
    expect(await restoreAll(kim)).toContainEqual(expect.objectContaining({ id: fork.id, status: 'updated' }));
    expect(await syncStatus({ host: kim.host })).toMatchObject(NO_DIFFERENCE);

    rmSync(join(store, 'baton-seen.json'));
    await restoreAll(kim);
    expect(await syncStatus({ host: kim.host })).toMatchObject(NO_DIFFERENCE);

    const project = join(kim.home, 'moved');
    await moveProject({ host: kim.host, source: kim.project, destination: project });
    expect(await syncStatus({ host: kim.host, project })).toMatchObject(NO_DIFFERENCE);
  });

  test('with a session that holds no conversation', async () => {
    const { alex, sam } = await pair();
    writeSession(alex, [{ type: 'system', subtype: 'unheard-of' }]);
    seed(alex);
    await syncPush({ host: alex.host });
    await restoreAll(sam);
    for (const { host } of [alex, sam]) expect(await syncStatus({ host })).toMatchObject(NO_DIFFERENCE);
  });
});
