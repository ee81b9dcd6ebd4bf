import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { recover } from '../../src/journal/index.ts';
import { Stage, stampOf } from '../../src/journal/stage.ts';
import { scratch } from '../support/scratch.js';
import { Home } from './home.js';

test('a stage is made when first used, and leaves only the folders that were there', () => {
  const home = new Home(scratch());
  mkdirSync(home.path('.local'));
  expect(readdirSync(home.path('.local'))).toEqual([]);
  const path = home.stage.write(['a', Buffer.from('é'), new Uint8Array([10])]);
  expect(readFileSync(path, 'utf8')).toBe('aé\n');
  expect(stampOf(path)).toEqual({ size: 4, mtimeMs: expect.any(Number) });
  home.stage.discard();
  expect(stampOf(path)).toBeUndefined();
  expect(readdirSync(home.root, { recursive: true })).toEqual(['.local']);
});

test('a dry run does not touch the home', () => {
  const home = new Home(scratch());
  const stage = new Stage(home.host, { dryRun: true });
  const path = stage.write('x');
  expect(readdirSync(home.root)).toEqual([]);
  stage.discard();
  expect(existsSync(dirname(path))).toBe(false);
});

test("a live stage is not swept, and another machine's only after a day", async () => {
  const home = new Home(scratch());
  const own = dirname(home.stage.path());
  const [recent, old] = ['aaaaaaaa', 'bbbbbbbb'].map((machine) => `baton-stage-${machine}-1-1-0123456789ab`);
  for (const name of [recent, old]) mkdirSync(join(dirname(own), name));
  utimesSync(join(dirname(own), old), 1000, 1000);
  await recover(home.host);
  expect(readdirSync(dirname(own)).sort()).toEqual([basename(own), recent].sort());
});

test.runIf(process.platform === 'linux')(
  'a lock is free if its process id now belongs to another process',
  async () => {
    const home = new Home(scratch());
    const owner = basename(dirname(home.stage.path())).replace('baton-stage-', '');
    const ticket = `.local/state/baton/lock-${owner.replace(/-\d+(-\w+)$/, '-1$1')}`;
    home.put(ticket, '');
    await home.commit([home.create('file', 'x')]);
    expect(home.has(ticket)).toBe(false);
  },
);
