import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listSessions, moveProject } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { withExample } from '../example-agent/support.js';
import { agents } from '../support/agents.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';

/** A database is compared by its rows and a compressed log by its lines, which `store.dump` gives. */
const NOT_BYTES = /^\.local(\/state(\/baton.*)?)?$|\.(db|sqlite|vscdb|zstd)(-wal|-shm)?$/;

describe.each(withExample(agents))('$name', ({ store }) => {
  async function setUp() {
    const alex = machine();
    await store.prepare?.(alex);
    const [from, to] = [alex.project, join(alex.home, 'work/web shop')];
    const said = `Deploy ${from}/main.ts with ${fakeSecret()}`;
    const ids = [];
    for (const project of [from, join(from, 'api'), `${from}2`]) {
      mkdirSync(project, { recursive: true });
      ids.push(await store.seed(alex, { project, turns: [[said, 'Done']] }));
    }
    const mv = (source, destination, more) => moveProject({ host: alex.host, source, destination, ...more });
    const state = async () => [await store.dump(alex), alex.snapshot(NOT_BYTES)];
    return { alex, from, to, said, ids, mv, state };
  }

  test.each([false, true])(
    'a move takes subdirectories along, and changes no message (state only: %s)',
    async (stateOnly) => {
      const { alex, from, to, said, ids, mv } = await setUp();
      const listed = async () => {
        const { sessions } = await listSessions({ host: alex.host });
        return ids.map((id) => sessions.find((session) => session.id === id));
      };
      const before = await listed();
      if (stateOnly) renameSync(from, to);
      expect((await mv(from, to, { stateOnly })).sessions).toHaveLength(2);
      const after = await listed();
      expect(after.map(({ project }) => project)).toEqual([to, join(to, 'api'), `${from}2`]);
      expect(after.map(({ updatedAt }) => updatedAt)).toEqual(before.map(({ updatedAt }) => updatedAt));
      for (const id of ids) expect(await store.text(alex, id)).toContain(said);
    },
  );

  test('moving back restores the bytes, and so does undo', async () => {
    const { alex, from, to, mv, state } = await setUp();
    const before = await state();
    await mv(from, to, { dryRun: true });
    expect(await state()).toEqual(before);
    await mv(from, to);
    expect(await state()).not.toEqual(before);
    await mv(to, from);
    expect(await state()).toEqual(before);
    await mv(from, to);
    await undo(alex.host, planUndo(alex.host));
    expect(await state()).toEqual(before);
  });
});

for (const { name, store, real } of agents.filter((agent) => agent.real)) {
  describe.skipIf(lacks('git', ...real.programs))(`the real ${name}`, () => {
    test('lists and resumes in the new place', { timeout: 600_000 }, async () => {
      const alex = machine();
      const [from, to] = [alex.project, join(alex.home, 'work/a much longer name')];
      writeFileSync(join(from, 'notes.txt'), 'HERON-NOTES\n');
      for (const args of [['init'], ['add', '.'], ['commit', '-m', 'First']]) await alex.git(args);
      Object.assign(alex.env, real.listedEnv);
      const id = await real.create(alex, { opening: 'Begin with PLUM-1', closing: 'Remember OTTER-7' });
      const ids = real.fork ? [id, await real.fork(alex, id)] : [id];
      const mv = (...paths) => alex.json(['mv', ...paths], { cwd: alex.home });

      const before = [await store.dump(alex), alex.snapshot(NOT_BYTES)];
      await mv(from, to);
      await mv(to, from);
      expect([await store.dump(alex), alex.snapshot(NOT_BYTES)]).toEqual(before);

      expect((await mv(from, to)).sessions.map((session) => session.id)).toEqual(expect.arrayContaining(ids));
      alex.project = to;
      for (const each of ids) {
        expect(await real.lists(alex, each, to)).toBe(true);
        if (real.shows) expect(await real.shows(alex, each)).toContain('OTTER-7');
        const request = await real.resume(alex, each, 'Now note WALRUS-9', to);
        for (const text of ['OTTER-7', 'HERON-NOTES', 'WALRUS-9']) expect(request).toContain(text);
      }
    });
  });
}
