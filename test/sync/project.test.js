import { chmodSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sync, syncInit, syncPush, syncRestore } from '../../src/index.ts';
import { store as claude, folderOf, transcriptOf } from '../support/agents/claude.js';
import { fakeSecret } from '../support/machine.js';
import { pair, restoreAll, seed } from '../support/sync.js';

test('restore fetches, files nothing under a worktree, and leaves away what was deleted', async () => {
  const { remote, alex, sam } = await pair();
  const [id, own] = [seed(alex), seed(sam)];
  utimesSync(transcriptOf(alex, id), 1e9, 1e9);
  expect(await sync({ host: alex.host })).toMatchObject({ form: 'project', sent: [{ id }] });
  const project = join(sam.home, 'side');
  await sam.git(['worktree', 'add', '--quiet', project]);
  await syncRestore({ host: sam.host, project, all: true });
  expect(transcriptOf(sam, id)).toContain(`${folderOf(sam.project)}/`);
  // Claude Code continues the newest file.
  expect(statSync(transcriptOf(sam, id)).mtimeMs).toBeLessThan(statSync(transcriptOf(sam, own)).mtimeMs);

  rmSync(transcriptOf(sam, id));
  renameSync(remote.path, `${remote.path}.away`);
  const { sessions, notes } = await syncRestore({ host: sam.host, all: true });
  expect(sessions).toEqual([]);
  expect(notes.join()).toMatch(/last fetch, of \d{4}.*1 session deleted/);
  expect((await syncRestore({ host: sam.host, ids: [id] })).sessions).toMatchObject([{ id, status: 'new' }]);
});

test("the user's global hooks do not run, and a git that is too old is named", async () => {
  const { alex } = await pair();
  chmodSync(alex.write('hooks/pre-push', '#!/bin/sh\nexit 1\n'), 0o755);
  alex.write('.gitconfig', `[core]\nhooksPath = ${alex.home}/hooks\n`);
  seed(alex);
  expect(await syncPush({ host: alex.host })).toMatchObject({ sent: true });
  chmodSync(alex.write('bin/git', '#!/bin/sh\necho git version 2.25.1\n'), 0o755);
  const host = { ...alex.host, env: { ...alex.env, PATH: join(alex.home, 'bin') } };
  await expect(syncInit({ host })).rejects.toThrow('needs git 2.29');
});

test('two machines that push without each other give no mask number to two values', async () => {
  const { remote, alex, sam } = await pair();
  const ids = [alex, sam].map((each) => seed(each, `Use ${fakeSecret()}`));
  renameSync(remote.path, `${remote.path}.away`);
  await expect(syncPush({ host: sam.host })).rejects.toThrow('kept on this machine');
  renameSync(`${remote.path}.away`, remote.path);
  for (const { host } of [alex, sam]) await syncPush({ host });
  for (const each of [alex, sam]) await restoreAll(each);
  const numbers = [claude.text(sam, ids[0]), claude.text(alex, ids[1])].map((text) => text.match(/#(\d+)\]/)[1]);
  expect(numbers).toEqual(['1', '2']);
});
