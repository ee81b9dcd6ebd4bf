import { appendFileSync, chmodSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commit, history, recover, StalePlanError, unfinished } from '../../src/journal/index.ts';
import { scratch } from '../support/scratch.js';
import { everything, furnish, Home, snapshot } from './home.js';

const posix = test.skipIf(process.platform === 'win32');
const request = { kind: 'import', summary: 'two sessions', sessions: [{ id: 'a', agent: 'claude' }] };

test('every kind of change is made, and undone exactly', async () => {
  const home = furnish(new Home(scratch()));
  const before = home.snapshot();
  const operation = await home.commit(everything(home));
  const texts = Object.entries(home.snapshot()).flatMap(([name, { text }]) => (text ? [[name, text]] : []));
  expect(Object.fromEntries(texts)).toEqual({
    'agent/new/deep/a.jsonl': 'new\n',
    'agent/old.jsonl': 'one\ntorn\ntwo\n',
    'agent/prompts.jsonl': 'mine\ntheirs\n',
    'agent/names.jsonl': 'name\n',
    'settings.toml': 'a = 2\n',
    'code/app/place.txt': 'at code\n',
  });
  expect(home.has('work')).toBe(false);
  expect(home.sql('one.db', 'SELECT id, seen FROM session')).toEqual([
    { id: 's1', seen: 9 },
    { id: 's2', seen: 6 },
    { id: 's3', seen: null },
  ]);
  expect(home.sql('two.db', 'SELECT id FROM message')).toEqual([{ id: 'm1' }]);
  expect(history(home.host)).toEqual([operation]);

  await home.undo();
  expect(home.snapshot()).toEqual(before);
  expect(history(home.host)).toEqual([{ ...operation, status: 'undone' }]);
});

test('no changes, and recovery with nothing to do, leave no trace', async () => {
  const home = new Home(scratch());
  expect(await commit(home.host, request, [])).toBeUndefined();
  expect(await recover(home.host)).toBeUndefined();
  expect(unfinished(home.host)).toBeUndefined();
  expect(history(home.host)).toEqual([]);
  expect(readdirSync(home.root)).toEqual([]);
});

posix('new files and folders are private, unless told otherwise, and a replaced file keeps its mode', async () => {
  const home = new Home(scratch());
  home.put('settings', 'old', 0o664);
  const loose = home.create('a/b/loose', 'x');
  chmodSync(loose.staged, 0o666);
  await home.commit([loose, home.create('run.sh', 'x', { mode: 0o755 }), home.replace('settings', 'new')]);
  expect(snapshot(home.root)).toMatchObject({
    a: { mode: '700' },
    'a/b': { mode: '700' },
    'a/b/loose': { mode: '600' },
    'run.sh': { mode: '755' },
    settings: { mode: '664' },
    '.local/state/baton': { mode: '700' },
  });
});

test('files get the times asked for', async () => {
  const home = new Home(scratch());
  const times = Array.from({ length: 20 }, (_, index) => 1_700_000_000_001 + index * 37);
  await home.commit(times.map((mtimeMs) => home.create(`${mtimeMs}`, 'x', { mtimeMs })));
  expect(times.map((name) => statSync(home.path(`${name}`)).mtimeMs)).toEqual(times);
});

posix('a link stays a link when its file is replaced', async () => {
  const home = new Home(scratch());
  home.put('dotfiles/settings', 'old');
  symlinkSync('dotfiles/settings', home.path('settings'));
  const before = home.snapshot();
  await home.commit([home.replace('settings', 'new')]);
  expect(home.snapshot()).toMatchObject({ settings: before.settings, 'dotfiles/settings': { text: 'new' } });
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

test('one staged file can go to two places, which stay separate files', async () => {
  const home = new Home(scratch());
  const first = home.create('a', 'same\n');
  await home.commit([first, { ...first, path: home.path('b') }]);
  appendFileSync(home.path('a'), 'more\n');
  expect(home.read('b')).toBe('same\n');
});

test('appends add to what the plan has already written to that file', async () => {
  const home = new Home(scratch());
  home.put('log', 'old\n');
  const before = home.snapshot();
  await home.commit([home.log('log', 'a\n'), home.create('new', 'x'), home.log('log', 'b\n'), home.log('new', 'y\n')]);
  expect([home.read('log'), home.read('new')]).toEqual(['old\na\nb\n', 'x\ny\n']);
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

const intrusions = {
  'a file to create appears': (home) => home.put('agent/new/deep/a.jsonl', 'theirs'),
  'a transcript to append to grows': (home) => appendFileSync(home.path('agent/old.jsonl'), 'more\n'),
  'a file to replace is edited in place': (home) => writeFileSync(home.path('settings.toml'), 'a = 3\n'),
  'a file to remove grows': (home) => appendFileSync(home.path('agent/gone.jsonl'), 'more\n'),
  'the target of a move appears': (home) => home.put('code/app/other', 'theirs'),
};

test.each(Object.keys(intrusions))('the plan is stale if %s before the commit, or during it', async (name) => {
  const [early, late] = [furnish(new Home(scratch())), furnish(new Home(scratch()))];
  const changes = everything(early);
  intrusions[name](early);
  const expected = early.snapshot({ times: false });
  await expect(early.commit(changes)).rejects.toThrow(StalePlanError);
  expect(snapshot(early.root, { times: false })).toEqual(expected);

  const onProgress = (done) => done === 1 && intrusions[name](late);
  await expect(late.commit(everything(late), { onProgress })).rejects.toThrow(StalePlanError);
  expect(snapshot(late.root, { times: false })).toEqual({ ...expected, ...madeByBaton(late, 'agent/new') });
});

function madeByBaton(home, folder) {
  return home.has(folder) ? { [folder]: expect.anything() } : {};
}

test('the stage can be used again after a stale plan', async () => {
  const home = new Home(scratch());
  const changes = [home.create('a', 'ours'), home.create('b', 'ours')];
  const onProgress = () => home.put('b', 'theirs');
  await expect(commit(home.host, request, changes, { onProgress })).rejects.toThrow(/b appeared/);
  await home.commit(changes.slice(0, 1));
  expect([home.read('a'), home.read('b')]).toEqual(['ours', 'theirs']);
});

test('an abort after any step but the last rolls back', async () => {
  const home = furnish(new Home(scratch()));
  const before = snapshot(home.root);
  for (let stop = 1, total = 2; stop < total; stop++) {
    const controller = new AbortController();
    const onProgress = (done, steps) => {
      total = steps;
      if (done === stop) controller.abort(new Error('interrupted'));
    };
    await expect(home.commit(everything(home), { signal: controller.signal, onProgress })).rejects.toThrow(
      'interrupted',
    );
    expect(snapshot(home.root), `after step ${stop}`).toEqual(before);
  }
});

test('a file where a folder belongs is named', async () => {
  const home = new Home(scratch());
  home.put('agent', 'a file');
  await expect(home.commit([home.create('agent/projects/a', 'x')])).rejects.toThrow(/agent should be a folder/);
});
