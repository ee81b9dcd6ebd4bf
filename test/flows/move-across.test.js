import {
  appendFileSync,
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listSessions, moveProject } from '../../src/index.ts';
import { history, recover } from '../../src/journal/index.ts';
import { injectFault } from '../journal/faults.js';
import { store as claude } from '../support/agents/claude.js';
import { undoOn } from '../support/handover.js';
import { machine } from '../support/machine.js';

const OTHER = '/dev/shm';
const preload = new URL('../journal/preload.js', import.meta.url).href;

function setUp() {
  const alex = machine();
  const other = mkdtempSync(join(OTHER, 'baton-'));
  onTestFinished(() => rmSync(other, { recursive: true }));
  const [from, to] = [alex.project, join(other, 'app')];
  alex.write('work/app/lib/main.js', 'code');
  claude.seed(alex, { project: from, turns: [['Hello', 'Hi']] });
  const mv = (more) => moveProject({ host: alex.host, source: from, destination: to, ...more });
  return { alex, other, from, to, mv, before: alex.snapshot() };
}

/** The move happened wholly or not at all, as the history says, and nothing hidden is left. */
async function expectSettled({ alex, other, to, before }) {
  await recover(alex.host);
  const isDone = history(alex.host)[0]?.status === 'done';
  if (isDone) {
    expect(readFileSync(join(to, 'lib/main.js'), 'utf8')).toBe('code');
    expect(readdirSync(join(alex.home, 'work'))).toEqual([]);
    await undoOn(alex);
  }
  expect(alex.snapshot()).toEqual(before);
  expect(readdirSync(other)).toEqual([]);
  return isDone;
}

describe.skipIf(!existsSync(OTHER) || statSync(OTHER).dev === statSync(tmpdir()).dev)('to another filesystem', () => {
  test('keeps modes, times and links, and undo brings back later work too', async () => {
    const { alex, other, from, to, mv } = setUp();
    const script = alex.write('work/app/run', '#!/bin/sh');
    chmodSync(script, 0o751);
    utimesSync(script, 1_700_000_000, 1_700_000_000);
    linkSync(script, join(from, 'twin'));
    symlinkSync('../nowhere', join(from, 'link'));
    mkdirSync(join(from, 'sealed'), 0o555);
    await mv();
    expect(readdirSync(join(alex.home, 'work'))).toEqual([]);
    expect(statSync(join(to, 'run'))).toMatchObject({ mode: 0o100751, nlink: 2, mtime: new Date(1_700_000_000_000) });
    expect([readlinkSync(join(to, 'link')), statSync(join(to, 'sealed')).mode]).toEqual(['../nowhere', 0o40555]);
    expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ project: to }]);
    appendFileSync(join(to, 'lib/main.js'), ' and more');
    await undoOn(alex);
    expect([alex.read('work/app/lib/main.js'), readdirSync(other)]).toEqual(['code and more', []]);
  });

  test('--merge leaves no folder behind, and is undone', async () => {
    const { alex, from, to, mv, before } = setUp();
    mkdirSync(join(to, 'lib'), { recursive: true });
    await mv({ merge: true });
    expect([existsSync(from), readdirSync(join(to, 'lib'))]).toEqual([false, ['main.js']]);
    await undoOn(alex);
    expect(alex.snapshot()).toEqual(before);
  });

  test('a pipe is named, and nothing changes', async () => {
    const scene = setUp();
    await scene.alex.run('mkfifo', ['pipe']);
    await expect(scene.mv()).rejects.toThrow(/pipe is a pipe/);
    rmSync(join(scene.from, 'pipe'));
    expect(await expectSettled(scene)).toBe(false);
  });

  test('a failure at any write leaves one whole project', { timeout: 200_000 }, async () => {
    for (const side of ['other', 'work']) {
      for (let at = 1, struck = true; struck; at++) {
        const scene = setUp();
        const stop = injectFault({ root: scene[side] ?? join(scene.alex.home, side), fault: 'EACCES', at });
        const result = await scene.mv().catch(() => undefined);
        struck = stop();
        for (const note of result?.notes ?? []) rmSync(/Remove (.+) yourself/.exec(note)[1], { recursive: true });
        expect(await expectSettled(scene)).toBe(result !== undefined);
      }
    }
  });

  async function killed(side, at) {
    const scene = setUp();
    const fault = { root: scene[side] ?? join(scene.alex.home, side), fault: 'SIGKILL', at };
    const env = { NODE_OPTIONS: `--import ${preload}`, BATON_TEST_FAULT: JSON.stringify(fault) };
    const { code } = await scene.alex.baton(['mv', scene.from, scene.to, '--yes'], { env, cwd: scene.alex.home });
    expect(code).not.toBe(0);
    return scene;
  }

  test('killed while it copies, before it sets the original aside, or before it deletes that', async () => {
    const copying = await killed('other', 4);
    expect(readdirSync(copying.other)).toEqual([expect.stringMatching(/^\.baton-/)]);
    expect(await expectSettled(copying)).toBe(false);

    const both = await killed('work', 3);
    expect([both.from, both.to].map(existsSync)).toEqual([true, true]);
    expect(await expectSettled(both)).toBe(false);

    const committed = await killed('work', 4);
    expect(readdirSync(join(committed.alex.home, 'work'))).toEqual([expect.stringMatching(/^\.baton-/)]);
    expect(await expectSettled(committed)).toBe(true);
  }, 120_000);

  test('a copy that was worked in after the kill is kept', { timeout: 60_000 }, async () => {
    const { alex, to, before } = await killed('work', 3);
    writeFileSync(join(to, 'new.js'), 'work');
    expect((await recover(alex.host)).kept).toEqual([to]);
    expect([alex.snapshot(), existsSync(join(to, 'new.js'))]).toEqual([before, true]);
  });
});
