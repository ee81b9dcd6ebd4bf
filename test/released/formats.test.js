import { execFileSync } from 'node:child_process';
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { inspect, land, listOperations, syncInit, syncLog, undoOperation } from '../../src/index.ts';
import { agents } from '../support/agents.js';
import { machine } from '../support/machine.js';
import { checkout, restoreAll, sidecar } from '../support/sync.js';

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const ids = JSON.parse(readFileSync(fixture('sessions.json'), 'utf8'));
const pinned = agents.filter(({ name }) => name in ids);
const passphrase = 'a fixture that anyone may open';

async function withStores(computer) {
  for (const { store } of pinned) await store.prepare?.(computer);
  return computer;
}

/** Both turns of every agent's session are here, in this machine's paths. */
async function expectWhole(computer, sessions, { word, project = computer.project }) {
  expect(Object.fromEntries(sessions.map(({ agent, id }) => [agent, id]))).toEqual(ids);
  expect(sessions).toMatchObject(pinned.map(() => ({ status: 'new', turns: 2, project })));
  for (const { name, store } of pinned) {
    const text = await store.text(computer, ids[name]);
    const said = [`Deploy ${project}/src/main.ts as ${word}`, `HERON edited ${computer.home}/.zshrc`];
    for (const words of [...said, `Now test ${project}/x`, 'WALRUS']) expect(text, name).toContain(words);
    expect(text, name).not.toContain('/home/alex');
  }
}

test('a share lands whole, once', async () => {
  const sam = await withStores(machine('sam', 'dev/web'));
  const [file, options] = [fixture('share.tar.zst'), { host: sam.host }];
  expect((await inspect(file, options)).sessions).toHaveLength(pinned.length);
  await expectWhole(sam, (await land(file, options)).sessions, { word: '[REDACTED:' });
  expect((await land(file, options)).sessions).toMatchObject(pinned.map(() => ({ status: 'unchanged' })));
});

test.each(['export.tar.zst', 'export.tar.zst.age'])('%s lands whole, with its instructions', async (name) => {
  const alex = await withStores(machine('alex', 'work/app'));
  const { sessions } = await land(fixture(name), { host: alex.host, passphrase, trust: true });
  await expectWhole(alex, sessions, { word: 'PELICAN' });
  expect(alex.read('.claude/CLAUDE.md')).toBe('Prefer short answers.\n');
});

test.each(['plain', 'encrypted'])('a sync store that is %s restores both of its pushes', async (kind) => {
  const sam = await withStores(await checkout('sam', 'dev/web'));
  const remote = sidecar().path;
  await sam.git(['fetch', '--quiet', fixture(`sync-${kind}.bundle`), 'refs/*:refs/*'], remote);
  const setup = await syncInit({ host: sam.host, remote, passphrase });
  expect(setup).toMatchObject({ history: 'joined', encrypted: kind === 'encrypted' });
  await expectWhole(sam, await restoreAll(sam), { word: '[REDACTED:' });
  const messages = (await syncLog({ host: sam.host })).map(({ message }) => message);
  expect(messages).toEqual(['second', 'first'].flatMap((message) => pinned.map(() => message)));
});

test('an import in the journal can still be undone', async () => {
  const sam = machine('sam', 'dev/web');
  execFileSync('tar', ['-xzf', fixture('journal.tar.gz'), '--no-same-owner', '-C', sam.root]);
  const moveIn = (name) => {
    rmSync(sam.home, { recursive: true });
    renameSync(join(sam.root, name), sam.home);
  };
  const stores = () => Promise.all(pinned.map(({ store }) => store.dump(sam)));
  const files = () => sam.snapshot(/^\.local\/state|\.(db|sqlite)/);
  moveIn('before');
  const before = [await stores(), files()];
  moveIn('after');
  // A journal names files by their absolute paths.
  for (const id of ['1', '2']) {
    const steps = `.local/state/baton/history/${id}/steps.json`;
    writeFileSync(join(sam.home, steps), sam.read(steps).replaceAll('/home/sam', sam.home));
  }
  expect(await stores()).not.toEqual(before[0]);

  expect(listOperations({ host: sam.host })).toMatchObject(['2', '1'].map((id) => ({ id, status: 'done' })));
  expect(await undoOperation({ host: sam.host })).toMatchObject({ missing: [] });
  expect([await stores(), files()]).toEqual(before);
});
