import { execFile, spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { BatonError, BusyError } from '../../src/base/errors.ts';
import { openForChanges } from '../../src/base/sqlite.ts';
import { history, recover, unfinished } from '../../src/journal/index.ts';
import { scratch } from '../support/scratch.js';
import { injectFault } from './faults.js';
import { everything, furnish, Home, snapshot } from './home.js';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const preload = new URL('preload.js', import.meta.url).href;
let child;

beforeAll(() => {
  // Below node_modules, so that the bundle finds SQLite.
  mkdirSync(here('../../node_modules/.cache'), { recursive: true });
  const folder = mkdtempSync(here('../../node_modules/.cache/journal-'));
  child = join(folder, 'child.mjs');
  buildSync({
    entryPoints: [here('child.js')],
    outfile: child,
    bundle: true,
    format: 'esm',
    platform: 'node',
    mainFields: ['module', 'main'],
  });
  return () => rmSync(folder, { recursive: true });
});

/** Returns false if the action finished before the `at`th change. */
function kill(home, action, at) {
  const env = { BATON_TEST_FAULT: JSON.stringify({ root: home.root, fault: 'SIGKILL', at }) };
  const { stderr } = spawnSync(process.execPath, ['--import', preload, child, home.root, action], {
    env,
    encoding: 'utf8',
  });
  expect(stderr).toMatch(/^(no fault struck\n)?$/);
  return stderr === '';
}

/** Kills a commit at the first point where `reached` holds. */
function killWhen(reached, from = 1) {
  for (let at = from; ; at++) {
    const home = furnish(new Home(scratch()));
    expect(kill(home, 'commit', at)).toBe(true);
    if (reached(home)) return { home, at };
  }
}

async function expectedStates() {
  const home = furnish(new Home(scratch()));
  const before = home.snapshot();
  await home.commit(everything(home));
  return { before, complete: home.snapshot({ times: false }) };
}

/** The home must be wholly in the state that its history claims, and able to go on to the other. */
async function expectSettled(home, { before, complete }, label) {
  await recover(home.host);
  expect(unfinished(home.host), label).toBeUndefined();
  if (history(home.host)[0]?.status !== 'done') {
    expect(home.snapshot(), label).toEqual(before);
    await home.commit(everything(home));
  }
  expect(home.snapshot({ times: false }), label).toEqual(complete);
  await home.undo();
  expect(home.snapshot(), label).toEqual(before);
  expect(readdirSync(home.path('.local/state/baton')).filter((name) => !name.includes(`-${process.pid}-`))).toEqual([
    'history',
  ]);
}

describe.each(['commit', 'undo'])('a stopped %s leaves the home as before or complete', (action) => {
  async function atEveryStep(stop) {
    const states = await expectedStates();
    for (let at = 1; ; at++) {
      const home = furnish(new Home(scratch()));
      if (action === 'undo') await home.commit(everything(home));
      const struck = await stop(home, at);
      await expectSettled(home, states, `at change ${at}`);
      if (!struck) return at - 1;
    }
  }

  test('killed', async () => {
    expect(await atEveryStep((home, at) => kill(home, action, at))).toBeGreaterThan(50);
  }, 300_000);

  test.each([
    ['ENOSPC', true, 50],
    ['EACCES', false, 50],
    ['locked', true, 3],
  ])(
    '%s, with hard links: %s',
    async (fault, links, atLeast) => {
      const steps = await atEveryStep(async (home, at) => {
        const start = home.snapshot();
        const stop = injectFault({ root: home.root, fault, at, links });
        const run = async () => (action === 'undo' ? home.undo() : home.commit(everything(home)));
        const error = await run().then(
          () => undefined,
          (failure) => failure,
        );
        const struck = stop();
        if (error) expect(error, `at change ${at}`).toBeInstanceOf(fault === 'locked' ? BusyError : BatonError);
        // The failed command itself must have cleared up, even on a disk that stays full.
        if (error) expect(home.snapshot(), `at change ${at}: ${error.message}`).toEqual(start);
        return struck;
      });
      expect(steps).toBeGreaterThan(atLeast);
    },
    300_000,
  );
});

describe('after a kill', () => {
  const halfCommitted = (home) => home.sql('one.db', "SELECT 1 FROM session WHERE id = 's3'").length > 0;
  let late;
  const killLate = () => {
    const { home, at } = killWhen(halfCommitted, late ?? 80);
    late = at;
    return home;
  };

  test('recovery can itself be killed at every step', async () => {
    const states = await expectedStates();
    let at = 0;
    for (let struck = true; struck; ) {
      const home = killLate();
      expect(unfinished(home.host)).toMatchObject({ kind: 'import', summary: 'a test' });
      struck = kill(home, 'recover', ++at);
      await expectSettled(home, states, `at change ${at}`);
    }
    expect(at).toBeGreaterThan(20);
  }, 300_000);

  test('recovery keeps what has been used since, and says so', async () => {
    const home = killLate();
    for (const name of ['new/deep/a.jsonl', 'old.jsonl', 'prompts.jsonl'])
      appendFileSync(home.path(`agent/${name}`), 'later\n');
    home.sql('one.db', "INSERT INTO message VALUES ('m5', 's3', 'later')");
    const kept = ['one.db', 'agent/old.jsonl', 'agent/new/deep/a.jsonl'].map((name) => home.path(name));
    expect(await recover(home.host)).toMatchObject({ kind: 'import', kept });
    expect(history(home.host)).toMatchObject([{ id: '1', status: 'interrupted', kept }]);
    expect(home.snapshot()).toMatchObject({
      'agent/new/deep/a.jsonl': { text: 'new\nlater\n' },
      'agent/old.jsonl': { text: 'one\ntorn\ntwo\nlater\n' },
      'agent/prompts.jsonl': { text: 'mine\nlater\n' },
      'settings.toml': { text: 'a = 1\n' },
    });
    expect(home.sql('one.db', "SELECT id FROM message WHERE session_id = 's3'")).toEqual([{ id: 'm4' }, { id: 'm5' }]);
  });

  test('a recovery that fails keeps the journal for the next one', async () => {
    const home = killLate();
    const stop = injectFault({ root: home.root, fault: 'locked', at: 1 });
    await expect(recover(home.host).finally(stop)).rejects.toThrow(
      /unfinished import could not be rolled back.*locked/,
    );
    await expectSettled(home, await expectedStates());
  });
});

test('a database that an agent really holds is busy, and nothing changes', async () => {
  const home = furnish(new Home(scratch()));
  const before = snapshot(home.root);
  const agent = openForChanges(home.path('two.db'));
  agent.exec('BEGIN IMMEDIATE');
  await expect(home.commit(everything(home))).rejects.toThrow(BusyError);
  agent.close();
  expect(snapshot(home.root)).toEqual(before);
});

test('of several batons at once, each lands exactly once', async () => {
  const home = furnish(new Home(scratch()));
  const before = home.snapshot();
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  await Promise.all(names.map((name) => promisify(execFile)(process.execPath, [child, home.root, 'contend', name])));
  expect(home.read('agent/old.jsonl').split('\n').slice(2, -1).sort()).toEqual(names);
  expect(readdirSync(home.path('agent/new')).sort()).toEqual(names);
  expect(history(home.host).map(({ id }) => id)).toEqual(['6', '5', '4', '3', '2', '1']);
  for (const _ of names) await home.undo();
  expect(home.snapshot()).toEqual(before);
});
