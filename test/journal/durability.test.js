import fs, { appendFileSync, statSync, utimesSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { expect, onTestFinished, test, vi } from 'vitest';
import { history } from '../../src/journal/index.ts';
import { scratch } from '../support/scratch.js';
import { injectFault } from './faults.js';
import { everything, furnish, Home, insert } from './home.js';

/** Has the journal copy, as it does when it lies on another filesystem than the agent's store. */
function withoutLinks({ root }) {
  onTestFinished(injectFault({ root, fault: 'EACCES', at: Infinity, links: false }));
}

/** Calls `see` before each call of one of Node's file functions. */
function watch(name, see) {
  const original = fs[name];
  const spy = vi.spyOn(fs, name).mockImplementation((...args) => {
    see(...args);
    return original(...args);
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
}

/** Tells one state of a file or folder from another, whatever name it has. */
const stateOf = (stats) => `${stats.ino} ${stats.isFile() ? stats.size : stats.mtimeMs}`;

test.each([true, false])(
  'all that an import wrote is flushed before it is done, with hard links: %s',
  async (links) => {
    const home = furnish(new Home(scratch()));
    if (!links) withoutLinks(home);
    const flushed = new Set();
    const isFlushed = (name) => flushed.has(stateOf(statSync(home.path(name))));
    const files = ['new/deep/a.jsonl', 'old.jsonl', 'prompts.jsonl', 'names.jsonl'].map((name) => `agent/${name}`);
    const written = [
      ...files,
      'settings.toml',
      'code/app/place.txt',
      '',
      'agent',
      'agent/new',
      'agent/new/deep',
      'code',
    ];
    let unflushed;
    for (const name of ['fsync', 'fsyncSync']) watch(name, (fd) => flushed.add(stateOf(fs.fstatSync(fd))));
    watch('renameSync', (from) => {
      if (from.endsWith('pending')) unflushed = written.filter((name) => !isFlushed(name));
    });
    await home.commit(everything(home).filter(({ kind }) => kind !== 'remove' && kind !== 'rows'));
    expect(unflushed).toEqual([]);
    expect(isFlushed('.local/state/baton/history')).toBe(true);
  },
);

test('rows are committed with a flush, also to a write-ahead log', async () => {
  const home = furnish(new Home(scratch()));
  const note = "INSERT INTO event SELECT 'synchronous', synchronous FROM pragma_synchronous WHERE schema = 'file'";
  home.sql('one.db', `CREATE TRIGGER file.note AFTER INSERT ON project BEGIN ${note}; END`);
  await home.commit([home.rows('one.db', insert('project', 'p2', {}))]);
  expect(home.sql('one.db', 'SELECT data FROM event')[0].data).toBeGreaterThanOrEqual(2);
});

test('a commit whose record cannot be flushed is rolled back', async () => {
  const home = furnish(new Home(scratch()));
  const before = home.snapshot();
  watch('fsyncSync', () => {
    if (home.has('.local/state/baton/history/1')) throw Object.assign(new Error('EIO'), { syscall: 'fsync' });
  });
  await expect(home.commit(everything(home))).rejects.toThrow('Nothing was changed');
  expect(home.snapshot()).toEqual(before);
});

test('a rollback from copies gives every file its time back, to the microsecond', async () => {
  const home = new Home(scratch());
  const names = Array.from({ length: 40 }, (_, index) => `agent/${index}.jsonl`);
  for (const [index, name] of names.entries()) {
    home.put(name, 'old\n');
    utimesSync(home.path(name), 0, 1_800_000_000.1235 + (index + 0.5) / 1e6);
  }
  const times = () => names.map((name) => statSync(home.path(name), { bigint: true }).mtimeNs);
  const before = times();
  withoutLinks(home);
  const stop = new Error('stop');
  const onProgress = (done, total) => {
    if (done === total) throw stop;
  };
  await expect(home.commit(names.map(home.remove, home), { onProgress })).rejects.toBe(stop);
  expect(times()).toEqual(before);
  expect(history(home.host)).toEqual([]);
});

test('a failed commit names what its rollback had to leave', async () => {
  const home = furnish(new Home(scratch()));
  const onProgress = () => {
    for (const name of ['a.jsonl', 'agent/old.jsonl']) appendFileSync(home.path(name), 'later\n');
  };
  const changes = [home.create('a.jsonl', 'new\n'), home.append('agent/old.jsonl', 'two\n')];
  const error = await home.commit(changes, { onProgress }).catch((failure) => failure);
  expect(error).toMatchObject({ code: 'BATON_PARTLY_ROLLED_BACK', kept: [home.path('a.jsonl')] });
  expect(error.message).toMatch(/old\.jsonl changed.*rolled back, except.*a\.jsonl/);
  expect(error.message).not.toContain('Nothing was changed');
});
