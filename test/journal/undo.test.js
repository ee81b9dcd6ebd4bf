import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { commit, history, planUndo, recover, undo } from '../../src/journal/index.ts';
import { scratch } from '../support/scratch.js';
import { everything, furnish, Home } from './home.js';

async function landed() {
  const home = furnish(new Home(scratch()));
  const before = home.snapshot();
  await home.commit(everything(home));
  return { home, before };
}

test('the plan lists what would happen, and changes nothing', async () => {
  const { home } = await landed();
  const before = home.snapshot({ skip: [] });
  const plan = planUndo(home.host);
  expect(plan).toMatchObject({ operation: { id: '1' }, conflicts: [], missing: [] });
  expect(plan.actions).toEqual(
    expect.arrayContaining([
      { action: 'remove', path: home.path('agent/new/deep/a.jsonl') },
      { action: 'restore', path: home.path('agent/gone.jsonl') },
      { action: 'move', path: home.path('code/app'), to: home.path('work/app') },
      { action: 'revert-rows', path: home.path('one.db') },
    ]),
  );
  expect(home.snapshot({ skip: [] })).toEqual(before);
});

test.each([
  [/a\.jsonl has grown/, (home) => appendFileSync(home.path('agent/new/deep/a.jsonl'), 'turn\n')],
  [/a\.jsonl has changed/, (home) => home.put('agent/new/deep/a.jsonl', 'NEW\n')],
  [/old\.jsonl has grown/, (home) => appendFileSync(home.path('agent/old.jsonl'), 'turn\n')],
  [/settings\.toml has changed/, (home) => home.put('settings.toml', 'a = 3\n')],
  [/gone\.jsonl exists again/, (home) => home.put('agent/gone.jsonl', 'another')],
  [/work.app exists again/, (home) => home.put('work/app/file', 'another')],
  [/session s3 has new rows in message/, (home) => home.sql('one.db', "INSERT INTO message VALUES ('m9', 's3', '')")],
])('refuses with %s, also if that happens after the question', async (message, use) => {
  const { home } = await landed();
  const earlyPlan = planUndo(home.host);
  use(home);
  const used = home.snapshot();
  await expect(home.undo()).rejects.toThrow(message);
  await expect(undo(home.host, earlyPlan)).rejects.toThrow(/Nothing was changed/);
  expect(home.snapshot()).toEqual(used);
  expect(history(home.host)[0].status).toBe('done');
});

test("a shared log loses our lines and keeps everyone else's", async () => {
  const home = new Home(scratch());
  home.put('log', 'same\ntorn');
  await home.commit([home.log('log', 'same\né\n'), home.log('new/log', 'ours\n')]);
  await home.commit([home.log('log', 'second\n')]);
  for (const name of ['log', 'new/log']) appendFileSync(home.path(name), 'typed\n');
  await home.undo('1');
  expect([home.read('log'), home.read('new/log')]).toEqual(['same\ntorn\nsecond\ntyped\n', 'typed\n']);
  await home.undo('2');
  expect(home.read('log')).toBe('same\ntorn\ntyped\n');
});

test('a move is undone although the project, the settings and the prompt history have gone on', async () => {
  const home = new Home(scratch());
  const settings = (starts, key, cost) =>
    JSON.stringify({ starts, projects: { [key]: { trusted: true, cost } } }, null, 2);
  home.put('app/main.c', 'int');
  home.put('agent.json', settings(1, '/app', 1));
  home.put('prompts.jsonl', '{"in":"/app"}\n');
  await home.commit(
    [
      home.move('app', 'moved'),
      home.replace('agent.json', settings(1, '/moved', 1)),
      home.replace('prompts.jsonl', '{"in":"/moved"}\n', { shared: true }),
    ],
    { kind: 'move' },
  );
  home.put('moved/main.c', 'int main');
  home.put('moved/new.c', 'void');
  writeFileSync(home.path('agent.json'), settings(2, '/moved', 7));
  appendFileSync(home.path('prompts.jsonl'), '{"in":"/other"}\n');
  await home.undo();
  expect(['app/main.c', 'app/new.c', 'agent.json', 'prompts.jsonl'].map((name) => home.read(name))).toEqual([
    'int main',
    'void',
    settings(2, '/app', 7),
    '{"in":"/app"}\n{"in":"/other"}\n',
  ]);
});

test('where merging lines would break a JSON file, our keys are taken back', async () => {
  const home = new Home(scratch());
  home.put('a.json', '{\n"a": 1\n}\n');
  await home.commit([home.replace('a.json', '{\n"b": {\n"a": 1\n}\n}\n')]);
  home.put('a.json', '{\n"b": {\n"a": 1\n}\n,"c": [\n{\n}\n]}\n');
  await home.undo();
  expect(JSON.parse(home.read('a.json'))).toEqual({ a: 1, c: [{}] });
});

test('a file that is already gone is reported, and the rest is undone', async () => {
  const { home, before } = await landed();
  rmSync(home.path('agent/new'), { recursive: true });
  expect(planUndo(home.host).missing).toEqual([home.path('agent/new/deep/a.jsonl')]);
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

test('a later operation that stands in the way is named', async () => {
  const { home, before } = await landed();
  await home.commit([home.move('agent/new', 'agent/newer')], { kind: 'move' });
  await expect(home.undo('1')).rejects.toThrow(/a\.jsonl was changed by move 2: undo that first/);
  await home.undo();
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

test('moves that swap two folders, and a file that takes the place of a removed one', async () => {
  const home = new Home(scratch());
  for (const name of ['a/1', 'b/2', 'file']) home.put(name, name);
  const before = home.snapshot();
  const swap = [home.move('a', 't'), home.move('b', 'a'), home.move('t', 'b')];
  await home.commit([...swap, home.create('a/1', 'new'), home.remove('file'), home.create('file', 'other')]);
  expect(['a/1', 'a/2', 'b/1', 'file'].map((name) => home.read(name))).toEqual(['new', 'b/2', 'a/1', 'other']);
  await home.undo();
  expect(home.snapshot()).toEqual(before);
});

test('a landed database that is in use counts as changed', async () => {
  const home = new Home(scratch());
  await home.commit([home.create('chat.db', 'pages')]);
  home.put('chat.db-wal', 'a new turn');
  await expect(home.undo()).rejects.toThrow(/chat\.db has changed/);
});

test('wrong ids are explained', async () => {
  const { home } = await landed();
  await expect(home.undo('../7')).rejects.toThrow('There is no operation ../7');
  await home.undo(' 1 ');
  await expect(home.undo('1')).rejects.toThrow('has already been undone');
  await expect(home.undo()).rejects.toThrow('There is nothing to undo');
});

const otherDisk = statSync('/dev/shm', { throwIfNoEntry: false });
test.runIf(otherDisk && otherDisk.dev !== statSync(tmpdir()).dev)(
  'the journal can be on another filesystem',
  async () => {
    const state = mkdtempSync('/dev/shm/baton-test-');
    onTestFinished(() => rmSync(state, { recursive: true }));
    const home = furnish(new Home(scratch(), { XDG_STATE_HOME: state }));
    const before = home.snapshot();
    await home.commit(everything(home));
    expect(home.snapshot({ times: false })).toEqual((await landed()).home.snapshot({ times: false }));
    await home.undo();
    expect(home.snapshot()).toEqual(before);
  },
);

describe('the journal', () => {
  const ids = (home) => history(home.host).map(({ id }) => id);

  test('keeps no content once an operation is undone', async () => {
    const { home } = await landed();
    await home.undo();
    expect(readdirSync(home.path('.local/state/baton/history/1'), { recursive: true })).toEqual([
      'operation.json',
      'undone',
    ]);
  });

  test('keeps operations for 30 days', async () => {
    const home = new Home(scratch());
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => vi.useRealTimers());
    for (const day of ['01-01', '01-03', '02-01']) {
      vi.setSystemTime(`2020-${day}`);
      await home.commit([home.create(day, 'x')]);
    }
    expect(ids(home)).toEqual(['3', '2']);
    expect(home.has('01-01')).toBe(true);
  });

  test('keeps 100 operations', async () => {
    const home = new Home(scratch());
    for (let count = 1; count <= 101; count++) await home.commit([home.create(`${count}`, 'x')]);
    expect([ids(home).length, ids(home).at(-1)]).toEqual([100, '2']);
  });

  test('keeps every operation of one command', async () => {
    const home = new Home(scratch());
    let continues;
    for (let count = 1; count <= 101; count++) {
      const request = { kind: 'convert', summary: '', sessions: [], continues };
      continues = (await commit(home.host, request, [home.create(`${count}`, 'x')])).id;
    }
    expect(ids(home)).toHaveLength(101);
  });

  test('of a newer baton is refused by name, and left alone', async () => {
    const { home } = await landed();
    const header = home.path('.local/state/baton/history/1/operation.json');
    const newer = readFileSync(header, 'utf8').replace('"format":1', '"format":2');
    writeFileSync(header, newer);
    home.put('.local/state/baton/pending/operation.json', newer);
    const refusal = /journal format 2, and this baton only reads format 1\. Upgrade/;
    expect(() => history(home.host)).toThrow(refusal);
    await expect(recover(home.host)).rejects.toThrow(refusal);
    await expect(home.commit([home.create('x', 'x')])).rejects.toThrow(refusal);
    expect(home.read('.local/state/baton/pending/operation.json')).toBe(newer);
  });
});
