import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/opencode/index.ts';
import { store as claude } from '../../support/agents/claude.js';
import { interactive, opencode, real, serving, store, turn } from '../../support/agents/opencode.js';
import { machine } from '../../support/machine.js';
import {
  assistant,
  databaseOf,
  messagesOf,
  sessionRow,
  tool,
  user,
  writeSession,
} from '../../support/opencode-database.js';
import { lacks } from '../../support/programs.js';
import { handOver, textsOf, undoLast } from './support.js';

const say = (text) => ({ parts: [{ type: 'text', text }] });

async function checkOut(owner) {
  writeFileSync(join(owner.project, 'config.js'), 'port = 3000\n');
  const steps = ['init', 'remote add origin git@example.com:Acme/app.git', 'add .', 'commit -m First'];
  for (const step of steps) await owner.git(step.split(' '));
}

/** A session in which opencode edits a file, overflows a tool's output, keeps a todo and runs a subagent. */
function work(owner) {
  const edit = { filePath: join(owner.project, 'config.js'), oldString: '3000', newString: '8080' };
  const calls = {
    read: { filePath: edit.filePath },
    edit,
    bash: { command: 'seq 1 2500', description: 'Count' },
    todowrite: { todos: [{ content: 'Ship it', status: 'pending', priority: 'high' }] },
    task: { description: 'Check', prompt: 'Check the HERON', subagent_type: 'general' },
  };
  const script = Object.entries(calls).map(([name, args]) => ({ tools: [{ name, args }] }));
  return serving(owner, { script }, async ({ call }) => {
    const { id } = await call('/session', {});
    await call(`/session/${id}/message`, say('Change the port, OTTER'));
    return id;
  });
}

const undoAllIn = (call, owner, id) => call(`/session/${id}/revert`, { messageID: messagesOf(owner, id)[0].id });

describe.skipIf(lacks(...real.programs, 'git', 'tmux'))('the real opencode', { timeout: 600_000 }, () => {
  test('takes in a session while it runs, with its subagent and todos, and its undo spares the files', async () => {
    const [alex, sam] = [machine('alex'), machine('sam', 'dev/web')];
    for (const owner of [alex, sam]) await checkOut(owner);
    const id = await work(alex);
    real.configure(sam);
    await serving(sam, {}, async ({ call, lastTurn }) => {
      expect(await call('/session')).toEqual([]);
      await handOver(alex, sam, id);
      expect(await call('/session?roots=true')).toMatchObject([{ id }]);
      expect(await call(`/session/${id}/todo`)).toMatchObject([{ content: 'Ship it' }]);
      const [child] = await call(`/session/${id}/children`);
      expect(textsOf(await call(`/session/${child.id}/message`))).toContain('Check the HERON');

      await call(`/session/${id}/message`, say('Go on'));
      const [overflow] = /\/[^ ]+\/tool-output\/tool_\w+/.exec(lastTurn());
      expect(overflow).toContain(sam.home);
      expect(readFileSync(overflow, 'utf8')).toMatch(/^1\n2\n3\n/);
      await undoAllIn(call, sam, id);
      expect(sam.read('dev/web/config.js')).toBe('port = 3000\n');
    });
    expect(adapter.upkeep.diagnose(sam.host).problems).toEqual([]);
  });

  test('resumes after a move, and its undo still restores the files', async () => {
    const alex = machine();
    await checkOut(alex);
    const id = await work(alex);
    const to = join(alex.home, 'work/new #1');
    await serving(alex, {}, async () => expect((await alex.baton(['mv', alex.project, to, '--yes'])).code).toBe(3));
    await alex.json(['mv', alex.project, to], { cwd: alex.home });
    expect(adapter.upkeep.diagnose(alex.host).problems).toEqual([]);
    expect(await turn(alex, 'Go on', ['--continue'], { cwd: to })).toContain('OTTER');
    expect(readFileSync(join(to, 'config.js'), 'utf8')).toBe('port = 8080\n');
    await serving(alex, { cwd: to }, ({ call }) => undoAllIn(call, alex, id));
    expect(readFileSync(join(to, 'config.js'), 'utf8')).toBe('port = 3000\n');
  });

  test('continues a large, old session in its terminal, in a home where it never ran', async () => {
    const [alex, sam] = [machine('alex'), machine('sam', 'dev/web')];
    const long = tool('bash', {
      input: { command: 'yes' },
      output: 'y\n'.repeat(1e6),
      time: { start: 1, end: 2, compacted: 3 },
    });
    const ahead = { created: Date.now() + 1e7, completed: Date.now() + 1e7 };
    const messages = [user('Mind the OTTER'), assistant(long), assistant('Minded', { time: ahead })];
    const id = writeSession(alex, messages, { time_created: 1 });
    const before = sam.snapshot();
    await handOver(alex, sam, id, { dryRun: true });
    expect(sam.snapshot()).toEqual(before);
    await handOver(alex, sam, id);
    await undoLast(sam);
    expect(existsSync(databaseOf(sam))).toBe(false);

    await handOver(alex, sam, id);
    await interactive(sam, ['--continue'], async (tty, lastTurn) => {
      await tty.waitFor('Minded');
      tty.type('And the WALRUS');
      await tty.waitFor('And the WALRUS');
      tty.press('Enter');
      await tty.waitFor('Done.');
      expect(lastTurn()).toMatch(/OTTER.*WALRUS/);
    });
  });

  test('is not added to while its terminal has the session open', async () => {
    const [alex, sam] = [machine('alex'), machine('sam')];
    const id = writeSession(alex, [user('Hello'), assistant('Hi')]);
    await handOver(alex, sam, id);
    store.addTurn(alex, id, ['More', 'Yes']);
    await interactive(sam, ['--session', id], async (tty) => {
      await tty.waitFor('Hello');
      await expect(handOver(alex, sam, id)).rejects.toMatchObject({ exitCode: 3 });
    });
  });

  test('is not added to in the middle of a reply', async () => {
    const alex = machine();
    const script = [
      { tools: [{ name: 'bash', args: { command: 'until [ -e go ]; do sleep 0.1; done', description: 'Wait' } }] },
    ];
    await serving(alex, { script }, async ({ call }) => {
      const { id } = await call('/session', {});
      const isOpen = () => adapter.upkeep.isOpen(alex.host, { id, project: alex.project });
      const reply = call(`/session/${id}/message`, say('Wait'));
      await expect.poll(isOpen, { timeout: 120_000 }).toBe(true);
      writeFileSync(join(alex.project, 'go'), '');
      await reply;
      expect(isOpen()).toBe(false);
    });
  });

  test('imports the file that convert writes, and exports one that baton reads', async () => {
    const alex = machine();
    const source = claude.seed(alex, { project: alex.project, turns: [['Mind the OTTER', 'Minded']] });
    const [{ id, path }] = (await alex.json(['convert', source, '--to', 'opencode', '--out', alex.temp])).sessions;
    await opencode(alex, ['import', path]);
    expect(await real.resume(alex, id, 'Go on')).toMatch(/OTTER.*Minded/);
    const session = adapter.store.openTranscript(alex.write('export.json', await opencode(alex, ['export', id])));
    const items = [...adapter.format.readConversation(adapter.store.files(alex.host, session)[0])];
    expect(items.slice(-3).map(({ text }) => text)).toEqual(['Minded', 'Go on', 'Done.']);
  });

  test("lists a subdirectory's session, landed before the clone, once doctor's fixes have run", async () => {
    const [alex, sam] = [machine('alex'), machine('sam')];
    const id = writeSession(alex, [user('Hello'), assistant('Hi')]);
    const dir = join(sam.project, 'ui');
    await handOver(alex, sam, id, { map: [`${alex.project}=${dir}`] });
    mkdirSync(dir);
    await checkOut(sam);
    expect(sessionRow(sam, id).project_id).toBe('global');
    await sam.json(['doctor', '--fix']);
    expect(await real.lists(sam, id, dir)).toBe(true);
  });
});
