import { execFileSync } from 'node:child_process';
import {
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { adapter as claude } from '../../src/agents/claude/index.ts';
import { checkUp } from '../../src/flows/doctor.ts';
import { listSessions, moveProject } from '../../src/index.ts';
import { LogStore } from '../../src/session/stores/log-store.ts';
import { sessionAt } from '../../src/session/stores/logs.ts';
import { assistant, folderOf, user, writeSession } from '../support/agents/claude.js';
import { jsonLines, machine } from '../support/machine.js';

const CHAT = [user('Hello'), assistant('Hi')];
const onPosix = describe.skipIf(process.platform === 'win32');

function setUp() {
  const alex = machine();
  const to = join(alex.home, 'work/shop');
  alex.write('work/app/main.js', 'code');
  const mv = (more) => moveProject({ host: alex.host, source: alex.project, destination: to, ...more });
  return { alex, host: alex.host, to, mv, folder: (project) => join(alex.home, folderOf(project)) };
}

const close = (path) => writeFileSync(path, '', { mode: 0 });

/** A sibling of the folder in which the log lay, or of the one above `chats`. */
function closeBeside(path) {
  const folder = `${dirname(path).replace(/\/chats$/, '')}-closed`;
  mkdirSync(folder, { mode: 0 });
  onTestFinished(() => rmdirSync(folder));
  return folder;
}

onPosix.each(['claude', 'codex', 'pi', 'qwen', 'gemini', 'dsh', 'workbuddy'])('a bad log of %s', (agent) => {
  test.each([
    ['a named pipe', (path) => void execFileSync('mkfifo', [path])],
    ['a link to itself', (path) => symlinkSync(path, path)],
    // Root reads these, and finds nothing in them.
    ...(process.getuid?.() === 0
      ? []
      : [
          ['a closed file', close],
          ['a closed folder', closeBeside],
        ]),
  ])('costs only itself, and is named: %s', async (_, spoil) => {
    const { alex, host, mv } = setUp();
    const { store } = await import(`../support/agents/${agent}.js`);
    const { adapter } = await import(`../../src/agents/${agent}/index.ts`);
    await store.prepare?.(alex);
    const seed = () => store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
    const [good, bad] = [await seed(), await seed()];
    const [{ path }] = adapter.store.list(host, (id) => id === bad);
    renameSync(path, join(alex.home, 'away'));
    const spoilt = spoil(path) ?? path;
    const named = expect.arrayContaining([expect.stringContaining(spoilt)]);

    expect(await listSessions({ host, search: 'hello' })).toMatchObject({ sessions: [{ id: good }], problems: named });
    const checkup = await checkUp({ host, agent });
    expect(checkup.agents).toMatchObject([{ sessions: 1 }]);
    expect(checkup.problems.map(({ message }) => message)).toEqual(named);
    expect(await mv()).toMatchObject({ sessions: [{ id: good }], notes: named });
  });
});

onPosix('one file that two paths reach', () => {
  test.each(['old', 'new'])('survives where the real history folder is the %s one', async (real) => {
    const { alex, host, to, mv, folder } = setUp();
    const { id } = writeSession(alex, CHAT);
    alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'precious');
    const folders = [folder(alex.project), folder(to)];
    if (real === 'new') renameSync(...folders);
    symlinkSync(...(real === 'old' ? folders : folders.toReversed()));
    await mv();
    expect(readFileSync(join(folder(to), 'memory/MEMORY.md'), 'utf8')).toBe('precious');
    expect((await listSessions({ host })).sessions).toMatchObject([{ id, project: to }]);
  });

  test('survives a merge, as a hard link or behind a link', async () => {
    const { alex, to, mv } = setUp();
    alex.write('work/app/lib/util.js', 'util');
    mkdirSync(to);
    linkSync(join(alex.project, 'main.js'), join(to, 'main.js'));
    symlinkSync(join(alex.project, 'lib'), join(to, 'lib'));
    await mv({ merge: true });
    expect(['main.js', 'lib/util.js'].map((name) => readFileSync(join(to, name), 'utf8'))).toEqual(['code', 'util']);
    expect(existsSync(join(alex.project, 'main.js'))).toBe(false);
  });
});

test('a move onto a folder suggests the path inside it', async () => {
  const { to, mv } = setUp();
  mkdirSync(to);
  const { message } = await mv().catch((error) => error);
  expect(message).toContain(join(to, 'app'));
  expect(message).not.toContain('--merge');
});

test('an agent that is only read is listed and checked, and a move says that it stays', async () => {
  const { alex, host, mv } = setUp();
  const { landing, upkeep } = claude;
  onTestFinished(() => Object.assign(claude, { landing, upkeep }));
  Object.assign(claude, { landing: undefined, upkeep: undefined });
  const { id, path } = writeSession(alex, CHAT);
  const before = readFileSync(path, 'utf8');
  expect((await listSessions({ host })).sessions).toMatchObject([{ id }]);
  expect(await checkUp({ host })).toMatchObject({ agents: [{ sessions: 1 }], problems: [] });
  expect(await mv()).toMatchObject({ sessions: [], notes: [expect.stringContaining('keep the old path')] });
  expect(readFileSync(path, 'utf8')).toBe(before);
});

test('the log store serves an agent with a folder for each session and none for projects', () => {
  const { alex, host } = setUp();
  const logs = new LogStore({
    folders: ({ home }) => [join(home, 'state')],
    logs: ['*/events.jsonl'],
    describer: () => (path, id) => sessionAt(path, { id, agent: 'acme', project: alex.project, title: '' }),
    sideFiles: (_, { path }) => ({ 'notes/': join(dirname(path), 'notes') }),
    locations: ['cwd'],
  });
  alex.write('state/s1/events.jsonl', jsonLines([{ cwd: alex.project }]));
  alex.write('state/s1/notes/a.md', 'note');
  writeFileSync(join(alex.home, 'state/index.json'), '{}');
  const [session, ...others] = logs.list(host);
  expect([session.id, others]).toEqual(['s1', []]);
  const files = logs.files(host, session);
  expect(files.map(({ name }) => name)).toEqual(['transcript.jsonl', 'notes/a.md']);
  expect(files.map(({ name }) => logs.pathOf(host, session, name))).toEqual(files.map(({ path }) => path));
  expect(logs.remove(session, { host }).map(({ path }) => path)).toEqual(files.map(({ path }) => path));
  expect(logs.misfiled(host, session, 'Acme')).toEqual([]);
});
