import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { logs } from '../../src/agents/claude/store.ts';
import { untilChanged } from '../../src/base/caches.ts';
import { entriesOf } from '../../src/base/disk.ts';
import { Placer } from '../../src/flows/land/placement.ts';
import { inspect, land, pack } from '../../src/index.ts';
import { PathIndex, tailOf } from '../../src/rewrite/index.ts';
import { user, writeSession } from '../support/agents/claude.js';
import { jsonLines, machine, parseLines } from '../support/machine.js';

const exported = async (from) => (await pack({ all: true, host: from.host, out: join(from.root, 'all.tar.zst') })).path;

test('copies under --map are found again without a listing for each', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  for (let count = 0; count < 30; count++) writeSession(alex, [user('Hi')]);
  const bundle = await exported(alex);
  await land(bundle, { host: sam.host });
  const list = vi.spyOn(logs, 'list');
  onTestFinished(() => list.mockRestore());
  for (const status of ['forked', 'unchanged']) {
    list.mockClear();
    const { sessions } = await land(bundle, { host: sam.host, map: [`${alex.project}=${sam.home}/copy`] });
    expect(sessions.map((session) => session.status)).toEqual(Array(30).fill(status));
    expect(list.mock.calls.length).toBeLessThan(10);
  }
});

test('an index of paths gives every nested path, and none from another branch', () => {
  const names = ['a', 'A', 'b', 'é', 'e\u0301'];
  const paths = ['/', '/Users/', 'C:\\', '\\\\host\\'].flatMap((top) => [
    top,
    ...names.flatMap((outer) => [top + outer, ...names.map((inner) => `${top}${outer}/${inner}/`)]),
  ]);
  const index = new PathIndex(paths, (path) => path);
  for (const path of paths) {
    const [holds, liesIn] = [(other) => tailOf(path, other), (other) => tailOf(other, path)];
    expect(index.around(path).filter(holds)).toEqual(paths.filter(holds));
    expect(index.within(path).filter(liesIn)).toEqual(paths.filter(liesIn));
  }
  expect(index.around('/b/b/c')).toEqual(['/', '/b', '/b/b/']);
  expect(index.within('/b/b')).toEqual(['/b/b/']);
  expect(index.within('/b/b/c')).toEqual([]);
});

test('a folder is read once for as long as it stays the same', async () => {
  const alex = machine();
  const folder = dirname(alex.write('plans/a.md', ''));
  utimesSync(folder, 1e9, 1e9);
  await setTimeout(30);
  const read = vi.fn(entriesOf);
  const entries = untilChanged(read);
  expect([entries(folder), entries(folder)].flat()).toHaveLength(2);
  expect(read).toHaveBeenCalledOnce();
  for (const [index, name] of ['b', 'c', 'd'].entries()) {
    alex.write(`plans/${name}.md`, '');
    expect(entries(folder)).toHaveLength(index + 2);
  }
});

test('a record with very many values of state is shown whole, as one', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const state = Object.fromEntries(Array.from({ length: 10_001 }, (_, index) => [`key${index}`, 'on']));
  writeSession(alex, [user('Hi', state), user('Again', { permissionMode: 'plan' })]);
  const bundle = await exported(alex);
  const shown = (await inspect(bundle, { host: sam.host })).state;
  expect(shown[0].grants).toEqual([
    { kind: 'state', setting: 'record', value: expect.stringContaining('"key10000":"on"') },
    { kind: 'state', setting: 'user.permissionMode', value: 'plan' },
  ]);
  const { state: landed } = await land(bundle, { host: sam.host, trust: true, dryRun: true });
  expect(landed[0].grants.map(({ setting }) => setting)).toEqual(['record', 'user.permissionMode']);
});

test('more sessions than the limit are refused, and land in parts', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const [{ id }] = [1, 2, 3].map(() => writeSession(alex, [user('Hi')]));
  const bundle = await exported(alex);
  const host = { ...sam.host, env: { ...sam.host.env, BATON_MAX_SESSIONS: '2' } };
  for (const read of [land, inspect]) await expect(read(bundle, { host })).rejects.toThrow(/3 sessions.*limit is 2/);
  expect((await land(bundle, { host, ids: [id] })).sessions).toMatchObject([{ id, status: 'new' }]);
});

test('sessions that are here in other folders stay there, without a placing for each', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const projects = Array.from({ length: 12 }, (_, index) => join(alex.home, `p${index}`));
  const firsts = projects.map((project) => writeSession(alex, [user(`Open ${project}/a.ts`)], { project }));
  const map = projects.map((project, index) => `${project}=${sam.home}/moved${index}`);
  await land(await exported(alex), { host: sam.host, map });
  for (const [index, project] of projects.entries()) {
    writeSession(alex, [user('Another')], { project });
    const [{ uuid, ...first }] = parseLines(readFileSync(firsts[index].path, 'utf8'));
    const next = {
      ...first,
      uuid: randomUUID(),
      parentUuid: uuid,
      message: { role: 'user', content: `Now ${project}/b.ts` },
    };
    appendFileSync(firsts[index].path, jsonLines([next]));
  }
  const place = vi.spyOn(Placer.prototype, 'place');
  onTestFinished(() => place.mockRestore());
  await land(await exported(alex), { host: sam.host });
  expect(place.mock.calls.length).toBeLessThan(5);
  for (const [index, { id }] of firsts.entries()) {
    const [{ path }] = logs.list(sam.host, (other) => other === id);
    expect(readFileSync(path, 'utf8')).toContain(`Now ${sam.home}/moved${index}/b.ts`);
  }
});
