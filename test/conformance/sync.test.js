import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { syncInit, syncPush, syncStatus } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { withExample } from '../example-agent/support.js';
import { agents } from '../support/agents.js';
import { fakeSecret } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { checkout, restoreAll, sidecar } from '../support/sync.js';

const count = (text, word) => text.split(word).length - 1;

async function clones(...places) {
  const remote = sidecar();
  const machines = [];
  for (const [user, path] of places) {
    machines.push(await checkout(user, path));
    await syncInit({ host: machines.at(-1).host, remote: remote.path });
  }
  return machines;
}

describe.each(withExample(agents))('sync for $name', ({ name, store }) => {
  test('carries a session and its growth between three clones, and keeps both sides of a divergence', async () => {
    const [alex, sam, kim] = await clones(['alex', 'work/app'], ['sam', 'dev/web'], ['kim', 'code/my app']);
    for (const each of [alex, sam, kim]) await store.prepare?.(each);
    const secret = fakeSecret();
    const turns = [[`Deploy ${alex.project}/src/main.ts with ${secret}`, 'HERON']];
    const id = await store.seed(alex, { project: alex.project, turns });
    expect((await syncPush({ host: alex.host })).sessions).toMatchObject([{ id, agent: name, status: 'new' }]);

    expect(await restoreAll(sam)).toMatchObject([{ id, status: 'new', project: sam.project }]);
    expect(await store.text(sam, id)).toContain(`Deploy ${sam.project}/src/main.ts with [REDACTED:`);
    expect(await syncStatus({ host: sam.host })).toMatchObject({ local: [], store: [] });
    await store.addTurn(sam, id, [`Test ${sam.project}/x`, 'WALRUS']);
    expect((await syncPush({ host: sam.host })).sessions).toMatchObject([{ id, status: 'grown' }]);

    const before = await store.dump(alex);
    expect((await syncStatus({ host: alex.host })).store).toMatchObject([{ id, status: 'grown' }]);
    expect(await restoreAll(alex)).toMatchObject([{ id, status: 'updated' }]);
    await undo(alex.host, await planUndo(alex.host));
    expect(await store.dump(alex)).toEqual(before);
    expect(await restoreAll(alex)).toMatchObject([{ id, status: 'updated' }]);
    for (const text of [secret, `Test ${alex.project}/x`]) expect(await store.text(alex, id)).toContain(text);

    await store.addTurn(alex, id, ['Left', 'OTTER']);
    await store.addTurn(sam, id, ['Right', 'PLOVER']);
    await Promise.all([alex, sam].map(({ host }) => syncPush({ host })));
    const landed = await restoreAll(kim);
    expect(landed.map(({ status }) => status).sort()).toEqual(['forked', 'new']);
    const texts = await Promise.all(landed.map((session) => store.text(kim, session.id)));
    expect(texts.map((text) => [text.includes('OTTER'), text.includes('PLOVER')].join()).sort()).toEqual([
      'false,true',
      'true,false',
    ]);
    for (const word of ['HERON', 'WALRUS']) {
      const copies = count(await store.text(sam, id), word);
      expect(texts.map((text) => count(text, word))).toEqual([copies, copies]);
    }
    expect((await restoreAll(kim)).map(({ status }) => status)).toEqual(['unchanged', 'unchanged']);
    expect(await syncStatus({ host: kim.host })).toMatchObject({ local: [], store: [] });
  });
});

for (const { name, real } of agents.filter(({ name }) => ['claude', 'codex', 'opencode'].includes(name))) {
  test.skipIf(lacks(...real.programs))(
    `the real ${name} lists and resumes a session that was restored from two pushes`,
    { timeout: 600_000 },
    async () => {
      const [alex, sam] = await clones(['alex', 'work/app'], ['sam', 'dev/web']);
      const secret = fakeSecret();
      writeFileSync(join(alex.project, 'notes.txt'), `HERON-NOTES ${secret}\n`);
      const id = await real.create(alex, { opening: 'Begin', closing: `Look at ${join(alex.project, 'notes.txt')}` });
      await alex.json(['sync', 'push']);
      await real.resume(alex, id, 'Now note WALRUS-9');
      expect((await alex.json(['sync', 'push'])).sessions).toMatchObject([{ id, status: 'grown' }]);

      await real.use(sam);
      await sam.json(['sync', 'pull']);
      expect((await sam.json(['sync', 'restore', '--latest'])).sessions).toMatchObject([{ id, status: 'new' }]);
      expect(await real.lists(sam, id)).toBe(true);
      const request = await real.resume(sam, id, 'Then OTTER-7');
      for (const text of ['HERON-NOTES', 'WALRUS-9', join(sam.project, 'notes.txt')]) expect(request).toContain(text);
      for (const text of [secret.slice(4), alex.home]) expect(request).not.toContain(text);
      expect((await sam.json(['sync', 'status'])).local).toContainEqual(
        expect.objectContaining({ id, status: 'grown' }),
      );
    },
  );
}
