import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/gemini/index.ts';
import { BusyError, moveProject } from '../../../src/index.ts';
import {
  hashOf,
  header,
  interactive,
  real,
  register,
  reply,
  store,
  transcriptOf,
  turn,
  user,
  writeSession,
} from '../../support/agents/gemini.js';
import { itemsOf, migrate, share, twoMachines, undoOn } from '../../support/handover.js';
import { jsonLines, machine, textBelow } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const LONG_AGO = '2024-01-01T00:00:00.000Z';
const chat = (word) => [user(word), reply('Noted')];
const folderOf = (who, id) => dirname(dirname(transcriptOf(who, id)));
const placesOn = ({ host }) =>
  Object.fromEntries(adapter.store.list(host, Boolean).map(({ id, project }) => [id, project]));
const move = (who, destination) =>
  moveProject({ host: { ...who.host, cwd: who.home }, source: who.project, destination });
const withStart = (id) => `${id.slice(0, 8)}${crypto.randomUUID().slice(8)}`;

describe('folders', () => {
  test("a project's own is used, and one that a marker gives to another project is not", async () => {
    const [alex, sam] = twoMachines();
    const [first, second] = [writeSession(alex, chat('One')), writeSession(alex, chat('Two'))];
    register(sam, sam.project, 'web-7');
    await share(alex, sam, first.id);
    expect(folderOf(sam, first.id)).toBe(join(sam.home, '.gemini/tmp/web-7'));
    sam.write('.gemini/history/web-7/.project_root', '/other');
    sam.write('.gemini/tmp/web-7/.project_root', '/other');
    await share(alex, sam, second.id);
    expect(placesOn(sam)).toEqual({ [first.id]: '/other', [second.id]: sam.project });
  });

  test('projects of one name get one each, with their own memory, even without sessions', async () => {
    const [alex, sam] = twoMachines();
    const names = ['a', 'b', 'c'];
    for (const name of names) {
      const project = join(alex.home, name, 'app');
      alex.write(`.gemini/tmp/${register(alex, project, name)}/memory/MEMORY.md`, name);
      if (name !== 'c') writeSession(alex, chat(name), { project });
    }
    await migrate(alex, sam, { trust: true });
    const memory = adapter.store.extras.find(({ kind }) => kind === 'memory');
    for (const name of names) {
      const project = join(sam.home, name, 'app');
      const folder = memory.path(sam.host, project);
      expect(readFileSync(join(folder, 'MEMORY.md'), 'utf8')).toBe(name);
      expect(readFileSync(join(folder, '../.project_root'), 'utf8')).toBe(project);
    }
  });

  test('saved outputs, plans and subagents land in the new one, and paths to them follow', async () => {
    const [alex, sam] = twoMachines();
    const id = crypto.randomUUID();
    const [output, plan] = [`tool-outputs/session-${id}/x.txt`, `${id}/plans/p.md`];
    const paths = [output, plan].map((name) => alex.write(`.gemini/tmp/app/${name}`, 'SAVED'));
    writeSession(alex, chat(`See ${paths.join(' ')}`), { id });
    alex.write(`.gemini/tmp/app/chats/${id}/sub.jsonl`, jsonLines([header('sub', alex.project), user('SUBAGENT')]));
    await share(alex, sam, id);
    const [{ text }] = await itemsOf(sam, 'gemini', id);
    expect(
      text
        .split(' ')
        .slice(1)
        .map((path) => readFileSync(path, 'utf8')),
    ).toEqual(['SAVED', 'SAVED']);
    expect(textBelow(join(folderOf(sam, id), 'chats', id))).toContain('SUBAGENT');
  });

  test('an undo does not take the marker from under a later import', async () => {
    const [alex, sam] = twoMachines();
    const [first, second] = [writeSession(alex, chat('One')), writeSession(alex, chat('Two'))];
    const { operation } = await share(alex, sam, first.id);
    await share(alex, sam, second.id);
    await expect(undoOn(sam, operation)).rejects.toThrow();
    await undoOn(sam);
    await undoOn(sam);
    expect(existsSync(join(sam.home, '.gemini'))).toBe(false);
  });

  test('GEMINI_CLI_HOME stands in for the home', () => {
    expect(adapter.store.dataDir({ home: '/a', env: { GEMINI_CLI_HOME: '/b' } })).toBe('/b/.gemini');
  });

  test('a move changes the registry and both markers, or joins the folder that the destination has', async () => {
    const alex = machine();
    const destination = join(alex.home, 'site');
    const { id } = writeSession(alex, [
      ...chat('One'),
      { $set: { directories: [join(alex.project, 'docs'), '/other'] } },
    ]);
    const before = alex.snapshot();
    await move(alex, destination);
    expect(JSON.parse(alex.read('.gemini/projects.json')).projects).toEqual({ [destination]: 'app' });
    for (const parent of ['tmp', 'history']) expect(alex.read(`.gemini/${parent}/app/.project_root`)).toBe(destination);
    expect(store.text(alex, id)).toContain(JSON.stringify([join(destination, 'docs'), '/other']));
    await undoOn(alex);
    expect(alex.snapshot()).toEqual(before);

    const there = writeSession(alex, chat('Two'), { project: destination });
    await move(alex, destination);
    expect(folderOf(alex, id)).toBe(folderOf(alex, there.id));
    expect(placesOn(alex)).toEqual({ [id]: destination, [there.id]: destination });
  });
});

describe('the clean-up', () => {
  test.each([
    [{}, 30],
    [{ maxAge: '2w' }, 14],
    [{ maxAge: '48h' }, 2],
    [{ maxAge: 'soon' }, undefined],
    [{ enabled: false }, undefined],
  ])('with %j comes after %s days', (sessionRetention, days) => {
    const sam = machine();
    sam.write('.gemini/settings.json', JSON.stringify({ general: { sessionRetention } }));
    expect(adapter.upkeep.retention(sam.host)?.days).toBe(days);
  });

  test('can be put off, and a limit on the count is pointed out', async () => {
    const [alex, sam] = twoMachines();
    writeSession(sam, chat('Mine'));
    sam.write('.gemini/settings.json', '{"general":{"sessionRetention":{"maxCount":1}}}');
    const { notes } = await share(alex, sam, writeSession(alex, chat('One')).id, { keep: true });
    expect(notes.join()).toContain('delete the oldest');
    expect(adapter.upkeep.retention(sam.host).days).toBe(3650);
  });

  test('is diagnosed where it would take a recent session along, as is a folder without a project', () => {
    const alex = machine();
    const old = writeSession(alex, chat('Old'), { time: LONG_AGO });
    const id = withStart(old.id);
    alex.write(
      `.gemini/tmp/app/chats/session-new-${id.slice(0, 8)}.jsonl`,
      jsonLines([header(id, alex.project), ...chat('New')]),
    );
    const orphan = writeSession(alex, chat('Orphan'), { slug: 'orphan' });
    expect(adapter.upkeep.diagnose(alex.host).problems).toMatchObject([{ session: orphan.id }, { session: id }]);
  });
});

describe.skipIf(lacks(...real.programs, 'tmux'))('the real Gemini CLI', { timeout: 200_000 }, () => {
  test('deletes an old session, but not an import as old whose id starts the same', async () => {
    const [alex, sam] = twoMachines();
    const expired = writeSession(sam, chat('Mine'), { time: LONG_AGO });
    const { id } = writeSession(alex, chat('/etc/OTTER is broken'), { id: withStart(expired.id), time: LONG_AGO });
    await share(alex, sam, id);
    await real.use(sam);
    expect(existsSync(expired.path)).toBe(false);
    expect(await real.resume(sam, id, 'Go')).toContain('/etc/OTTER is broken');
  });

  test('still finds the sessions in a hashed folder after an import, and after a move', async () => {
    const [alex, sam] = twoMachines();
    const old = writeSession(sam, chat('HERON'), { slug: hashOf(sam.project) });
    const { id } = writeSession(alex, chat('OTTER'));
    await share(alex, sam, id);
    expect(await turn(sam, 'Go', ['--resume', 'latest'])).toContain('OTTER');
    const destination = join(sam.home, 'site');
    await move(sam, destination);
    expect(adapter.store.list(sam.host, Boolean).map(({ project }) => project)).toEqual([destination, destination]);
    expect(await real.resume(sam, old.id, 'Go', destination)).toContain('HERON');
    expect(adapter.upkeep.diagnose(sam.host).problems).toEqual([]);
  });

  test('lists and resumes an old .json chat from a hashed folder of another machine', async () => {
    const [alex, sam] = twoMachines();
    const sessionId = randomUUID();
    const { kind, ...about } = header(sessionId, alex.project, '2025-09-01T10:00:00.000Z');
    const result = [{ functionResponse: { id: 'c1', name: 'read_file', response: { output: 'HERON' } } }];
    const toolCalls = [{ id: 'c1', name: 'read_file', args: { absolute_path: `${alex.project}/a.md` }, result }];
    const messages = [user('', { content: 'OTTER' }), reply('', { toolCalls }), reply('WALRUS')];
    const name = `.gemini/tmp/${hashOf(alex.project)}/chats/session-2025-09-01T10-00-${sessionId.slice(0, 8)}.json`;
    alex.write(name, JSON.stringify({ ...about, messages }, null, 2));
    await share(alex, sam, sessionId);
    expect(await real.lists(sam, sessionId)).toBe(true);
    expect(await real.resume(sam, sessionId, 'Go')).toMatch(new RegExp(`OTTER.*${sam.project}/a.md.*HERON.*WALRUS`));
  });

  test('draws a received session, which is not added to meanwhile', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, chat('OTTER'));
    await share(alex, sam, id);
    store.addTurn(alex, id, ['Two', 'WALRUS']);
    expect(adapter.upkeep.isRunningIn(sam.host, sam.home)).toBe(false);
    await interactive(sam, ['--resume', id], async (tty) => {
      await tty.waitFor('OTTER');
      expect(adapter.upkeep.isRunningIn(sam.host, sam.home)).toBe(true);
      await expect(share(alex, sam, id)).rejects.toThrow(BusyError);
    });
  });
});
