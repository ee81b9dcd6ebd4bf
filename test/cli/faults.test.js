import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { land } from '../../src/index.ts';
import { history, planUndo, recover, undo } from '../../src/journal/index.ts';
import { agents } from '../support/agents.js';
import { CLI, filesAndFolders, machine } from '../support/machine.js';

const PRELOAD = new URL('../journal/preload.js', import.meta.url).href;
/** Each stop costs a process, so only a full run tries them all. */
const STRIDE = process.env.BATON_TEST_ALL ? 1 : 3;
const stores = agents.filter(({ name }) => ['claude', 'codex', 'opencode'].includes(name)).map(({ store }) => store);

/** For each agent, the bundle adds a session to the receiver's store and a turn to one that it has already. */
async function handover() {
  const [alex, sam] = [machine('alex'), machine('sam')];
  const seed = (store, prompt) => store.seed(alex, { project: alex.project, turns: [[prompt, 'Noted.']] });
  const expected = [];
  for (const store of stores) {
    for (const owner of [alex, sam]) await store.prepare?.(owner);
    expected.push({ store, id: await seed(store, 'known prompt'), words: ['known prompt', 'added prompt'] });
  }
  await sam.json(['import', await alex.pack(['export'])]);
  for (const { store, id } of [...expected]) {
    await store.addTurn(alex, id, ['added prompt', 'Noted again.']);
    expected.push({ store, id: await seed(store, 'fresh prompt'), words: ['fresh prompt'] });
  }
  const bundle = await alex.pack(['export']);
  const saved = join(sam.root, 'saved');
  rmSync(join(sam.home, '.local/state/baton'), { recursive: true });
  cpSync(sam.home, saved, { recursive: true, preserveTimestamps: true });

  const dump = () => stores.map((store) => store.dump(sam));
  const before = dump();
  return {
    sam,
    bundle,
    args: ['import', bundle, '--yes', '--json'],
    reset() {
      rmSync(sam.home, { recursive: true });
      cpSync(saved, sam.home, { recursive: true, preserveTimestamps: true });
    },
    expectAsBefore: (label) => expect(dump(), label).toEqual(before),
    /** Complete means that all has arrived, that importing again adds nothing, and that undo removes all of it. */
    async expectComplete(label) {
      for (const { store, id, words } of expected) {
        for (const word of words) expect(store.text(sam, id), label).toContain(word);
      }
      const again = await land(bundle, { host: sam.host });
      expect(
        again.sessions.map(({ status }) => status),
        label,
      ).toEqual(expected.map(() => 'unchanged'));
      await undo(sam.host, planUndo(sam.host));
      expect(dump(), label).toEqual(before);
    },
  };
}

function withFault({ sam, args }, fault, at) {
  const env = { BATON_TEST_FAULT: JSON.stringify({ root: sam.home, fault, at }) };
  return sam.run(process.execPath, ['--import', PRELOAD, CLI, ...args], { env });
}

describe.skipIf(process.platform === 'win32')('an import that is stopped at any step', () => {
  // Only agents with a database have one to lock.
  const faults = ['SIGKILL', 'SIGINT', 'ENOSPC', 'EACCES', ...(stores.length > 1 ? ['locked'] : [])];

  test.each(faults)(
    'by %s leaves the stores as before or complete, and a retry succeeds',
    async (fault) => {
      const scene = await handover();
      const { sam, bundle } = scene;
      let rolledBack = 0;
      for (let at = 1, struck = true; struck; at += fault === 'locked' ? 1 : STRIDE) {
        scene.reset();
        const { code, stderr } = await withFault(scene, fault, at);
        const label = `at change ${at}: ${stderr}`;
        struck = !stderr.includes('no fault struck');
        // Only a kill may leave the clearing up to the next run.
        if (fault === 'SIGKILL') await recover(sam.host);
        const landed = history(sam.host).length > 0;
        if (fault !== 'SIGKILL') expect(code, label).toBe(landed ? 0 : fault === 'locked' ? 3 : 1);
        expect(stderr, label).not.toContain('a fault in baton');
        if (!landed) {
          rolledBack++;
          scene.expectAsBefore(label);
          await land(bundle, { host: sam.host });
        }
        await scene.expectComplete(label);
      }
      expect(rolledBack).toBeGreaterThan(1);
    },
    600_000,
  );

  test('is rolled back by the next import, or by undo, which then stops', async () => {
    const scene = await handover();
    const { sam } = scene;
    const countFiles = () => filesAndFolders(join(sam.home, '.claude')).length;
    const filesBefore = countFiles();
    let at = 0;
    while (countFiles() === filesBefore) {
      scene.reset();
      at += 3;
      expect((await withFault(scene, 'SIGKILL', at)).signal).toBe('SIGKILL');
    }
    expect((await sam.baton(['history'])).stderr).toContain('The last import was interrupted');
    expect((await sam.baton(['undo', '--dry-run'])).stdout).toContain('would be rolled back');
    expect(await sam.json(['undo'])).toMatchObject({ operation: { status: 'interrupted', kept: [] } });
    scene.expectAsBefore();

    scene.reset();
    await withFault(scene, 'SIGKILL', at);
    expect((await sam.json(['import', scene.bundle])).notes.join()).toContain('rolled back');
    await scene.expectComplete();
  }, 600_000);
});

test('of imports at once, one lands and all succeed', async () => {
  const scene = await handover();
  const results = await Promise.all([1, 2, 3, 4].map(() => scene.sam.json(['import', scene.bundle])));
  expect(results.flatMap(({ operation }) => operation ?? [])).toEqual(['1']);
  await scene.expectComplete();
});

test('a bundle that is cut or has a bit flipped lands wholly or not at all', async () => {
  const scene = await handover();
  const bytes = readFileSync(scene.bundle);
  const path = join(scene.sam.root, 'damaged');
  const damage = fc.record({ at: fc.nat(bytes.length - 1), bit: fc.option(fc.nat(7), { freq: 3 }) });
  for (const { at, bit } of fc.sample(damage, { seed: 5, numRuns: 60 })) {
    scene.reset();
    writeFileSync(
      path,
      bit === null ? bytes.subarray(0, at) : Buffer.from(bytes).fill(bytes[at] ^ (1 << bit), at, at + 1),
    );
    const landed = await land(path, { host: scene.sam.host }).then(
      () => true,
      () => false,
    );
    if (landed) await scene.expectComplete(`byte ${at}, bit ${bit}`);
    else scene.expectAsBefore(`byte ${at}, bit ${bit}`);
  }
});
