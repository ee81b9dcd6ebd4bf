import { mkdirSync, renameSync, utimesSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { AGENT_NAMES } from '../../src/agents/index.ts';
import { store as claude, folderOf, transcriptOf, user, writeSession } from '../support/agents/claude.js';
import { machine } from '../support/machine.js';

const seed = (computer, project = computer.project) => claude.seed(computer, { project, turns: [['Hello', 'Hi']] });

async function problemsOn(computer, flags = []) {
  const { code, stdout } = await computer.baton(['doctor', '--json', ...flags]);
  const { problems } = JSON.parse(stdout);
  expect(code).toBe(problems.length > 0 ? 1 : 0);
  return problems;
}

test('reports the store and its version against the tested one', async () => {
  const alex = machine();
  writeSession(alex, [user('Hello', { version: '2.0.1' })]);
  const store = join(alex.home, '.claude');
  expect(await alex.json(['verify'])).toMatchObject({
    agents: [{ agent: 'claude', store, sessions: 1, version: '2.0.1', testedVersion: '2.1.358' }],
    problems: [],
  });
});

test('names a missing directory, with a command that mends it', async () => {
  const alex = machine();
  seed(alex, join(alex.home, 'gone'));
  const [{ fix }] = await problemsOn(alex);
  await alex.json([...fix.slice(1, -1), alex.project]);
  expect(await problemsOn(alex)).toEqual([]);
});

test('refiles a misplaced session and spares an old one, undoably', async () => {
  const alex = machine();
  const [misplaced, old] = [seed(alex), seed(alex)];
  const wrong = join(alex.home, '.claude/projects/-elsewhere');
  mkdirSync(wrong);
  renameSync(transcriptOf(alex, misplaced), join(wrong, `${misplaced}.jsonl`));
  const longAgo = new Date(Date.now() - 27 * 86_400_000);
  utimesSync(transcriptOf(alex, old), longAgo, longAgo);
  const fix = ['baton', 'doctor', '--fix'];
  const cleanUp = { message: expect.stringContaining('deletes 1 unused session'), fix };
  expect(await problemsOn(alex)).toMatchObject([{ session: misplaced, fix }, cleanUp]);

  const before = alex.snapshot();
  expect((await alex.baton(['doctor', '--fix'])).stderr).toContain('--yes');
  expect((await alex.json(['doctor', '--fix'])).problems).toEqual([]);
  expect(transcriptOf(alex, misplaced)).toContain(folderOf(alex.project));
  await alex.json(['undo']);
  expect(alex.snapshot()).toEqual(before);
});

test('a mistyped config key and a broken agent are problems, and the rest is still checked', async () => {
  const alex = machine();
  seed(alex);
  alex.write('.config/baton/config.json', '{"rendevous": "ws://127.0.0.1:1/v1"}');
  alex.write('.local/share/opencode/opencode.db', 'not a database, and long enough to be read as one');
  const { stdout } = await alex.baton(['doctor']);
  expect(stdout).toMatch(/^claude +~\/\.claude +1 /m);
  expect(stdout).toMatch(/2 problems:\n {2}opencode: [\s\S]*"rendevous" is not a setting/);
});

test('contacts servers only with --network', async () => {
  const alex = machine();
  let connections = 0;
  const server = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const relay = await startRelay({ port: 0, transitPort: 0 });
  onTestFinished(() => Promise.all([server.close(), relay.close()]));
  const dead = ['--rendezvous', `ws://127.0.0.1:${server.address().port}/v1`];
  expect([await problemsOn(alex, dead), connections]).toEqual([[], 0]);
  expect((await problemsOn(alex, [...dead, '--network']))[0].message).toContain('The mailbox');
  expect(await problemsOn(alex, ['--rendezvous', `ws://127.0.0.1:${relay.port}/v1`, '--network'])).toEqual([]);
});

test('agents says which were tested against the real client', async () => {
  const agents = await machine().json(['agents']);
  expect(agents.map(({ agent }) => agent)).toEqual(AGENT_NAMES);
  const untested = agents.filter(({ realAgent }) => !realAgent).map(({ agent }) => agent);
  expect(untested).toEqual(['workbuddy', 'antigravity', 'antigravity-desktop', 'cursor', 'vscode']);
});
