// Sessions as early versions of the agents stored them.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listSessions } from '../../src/index.ts';
import * as claude from '../support/agents/claude.js';
import * as copilot from '../support/agents/copilot.js';
import * as opencode from '../support/agents/opencode.js';
import * as pi from '../support/agents/pi.js';
import { handOver, words } from '../support/codex/handover.js';
import { configure, exec } from '../support/codex/program.js';
import { item, message, turn, writeRollout } from '../support/codex/rollouts.js';
import { jsonLines, machine } from '../support/machine.js';
import { TOKENS } from '../support/opencode-database.js';
import { lacks } from '../support/programs.js';

const SLOW = { timeout: 300_000 };
const listed = async ({ host }) => (await listSessions({ host })).sessions;

test.skipIf(lacks('claude', 'tmux'))('Claude Code lists a transcript with a subagent inside it', SLOW, async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const [uuid, task] = [randomUUID(), claude.call('Task', { prompt: 'Look' })];
  const { id } = claude.writeSession(alex, [
    claude.user('ASKED-1', { version: '1.0.51' }),
    claude.assistant([task], { uuid }),
    claude.user('INNER-2', { isSidechain: true, parentUuid: null }),
    claude.user([{ type: 'tool_result', tool_use_id: task.id, content: 'FOUND-3' }], { parentUuid: uuid }),
    claude.assistant('REPLY-4'),
  ]);
  await handOver(alex, sam, id);
  expect(claude.recordsOf(sam, id).filter(({ isSidechain }) => isSidechain === true)).toHaveLength(1);
  expect(await claude.real.lists(sam, id)).toBe(true);
  expect(words(await claude.real.resume(sam, id, 'NEXT-5'))).toEqual(['ASKED-1', 'FOUND-3', 'REPLY-4', 'NEXT-5']);
  expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ status: 'unchanged' }]);
});

test.skipIf(lacks('opencode'))('opencode opens a session with each earlier form of message', SLOW, async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const id = `ses_${'a'.repeat(26)}`;
  const put = (path, value) =>
    alex.write(`.local/share/opencode/project/app/storage/session/${path}.json`, JSON.stringify(value));
  const at = (step) => ({ created: 1.75e12 + step, completed: 1.75e12 + step });
  const text = (said) => ({ type: 'text', text: said });
  const reply = { modelID: 'm', providerID: 'p', path: { cwd: alex.project, root: '/' }, cost: 0, tokens: TOKENS };
  const call = { state: 'result', toolCallId: 'c1', toolName: 'read', args: { filePath: 'a' }, result: 'READ-2' };
  const state = {
    status: 'completed',
    input: {},
    output: 'LISTED-4',
    title: '',
    metadata: {},
    time: { start: 1, end: 2 },
  };
  put(`info/${id}`, { id, title: 'Old work', version: '0.1.150', time: { created: 1.75e12 } });
  [
    { role: 'user', parts: [text('ASKED-1')], metadata: { time: at(0) } },
    {
      role: 'assistant',
      parts: [{ type: 'tool-invocation', toolInvocation: call }],
      metadata: { time: at(1), assistant: reply, tool: { c1: { title: 'a' } } },
    },
    { role: 'user', time: at(2), parts: [text('ASKED-3')] },
    { role: 'assistant', time: at(3), ...reply, parts: [{ type: 'tool', id: 'c2', tool: 'list', state }] },
    { role: 'assistant', time: at(4), ...reply, error: { name: 'MessageAbortedError', data: {} } },
  ].forEach((each, index) => void put(`message/${id}/msg_${index}`, each));
  put(`part/${id}/msg_4/prt_a`, text('REPLY-5'));
  put(`part/${id}/msg_4/prt_b`, { type: 'step-finish', cost: 0, tokens: TOKENS });

  await opencode.real.configure(sam);
  await handOver(alex, sam, id);
  expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ status: 'unchanged' }]);
  const all = ['ASKED-1', 'READ-2', 'ASKED-3', 'LISTED-4', 'REPLY-5'];
  expect(words(await opencode.real.shows(sam, id))).toEqual(all);
  expect(words(await opencode.real.resume(sam, id, 'NEXT-6'))).toEqual([...all, 'NEXT-6']);
});

describe("Copilot's log without a folder", () => {
  function writeFlat(on, { isTrusted = true } = {}) {
    const id = randomUUID();
    const about = { sessionId: id, version: 1, producer: 'copilot-agent', copilotVersion: '0.0.369' };
    const timestamp = '2025-12-01T10:00:00.000Z';
    const events = [
      copilot.event('session.start', { ...about, startTime: timestamp }),
      ...(isTrusted
        ? [copilot.event('session.info', { message: `Folder ${on.project} has been added to trusted folders.` })]
        : []),
      copilot.user(`ASKED-1\n\n<current_datetime>${timestamp}</current_datetime>`),
      copilot.event('system.message', {
        content: `Be brief.\n* Current working directory: ${on.project}\n* OS: Linux`,
      }),
      copilot.assistant('REPLY-2'),
    ].map((event) => ({ ...event, id: randomUUID(), parentId: null, timestamp }));
    return { id, path: on.write(`.copilot/session-state/${id}.jsonl`, jsonLines(events)) };
  }

  test.skipIf(lacks('copilot'))('lands where Copilot resumes it, and is not extended where it lies', SLOW, async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const { id } = writeFlat(alex);
    await handOver(alex, sam, id);
    expect(await copilot.real.lists(sam, id)).toBe(true);
    expect(words(await copilot.real.resume(sam, id, 'NEXT-3'))).toEqual(['ASKED-1', 'REPLY-2', 'NEXT-3']);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ status: 'pending' }]);
  });

  test('moves with its project, and is removed alone', async () => {
    const alex = machine();
    const [{ id, path }, other] = [writeFlat(alex), writeFlat(alex, { isTrusted: false })];
    const moved = join(alex.home, 'shop');
    await alex.json(['mv', alex.project, moved], { cwd: alex.home });
    expect(await listed(alex)).toMatchObject(Array(2).fill({ project: moved, title: 'ASKED-1' }));
    await alex.json(['convert', id, '--to', 'claude', '--move'], { cwd: moved });
    expect([path, other.path].map(existsSync)).toEqual([false, true]);
  });

  test('gives way to the copy that Copilot made of it', async () => {
    const alex = machine();
    const { id, path } = writeFlat(alex);
    const copy = copilot.transcriptOf(alex, id);
    mkdirSync(dirname(copy));
    renameSync(path, copy);
    appendFileSync(path, jsonLines(copilot.recordsOf(alex, id)));
    expect(await listed(alex)).toMatchObject([{ id }]);
  });
});

describe("Copilot's chat in one document", () => {
  function writeChat(on) {
    const id = randomUUID();
    const call = { id: 'c1', type: 'function', function: { name: 'bash', arguments: '{"command":"pwd"}' } };
    const chatMessages = [
      { role: 'user', content: 'ASKED-1\n\n<reminder>\nNUDGE-0\n</reminder>' },
      { role: 'assistant', tool_calls: [call] },
      { role: 'tool', tool_call_id: 'c1', content: 'FOUND-2' },
      { role: 'assistant', content: 'REPLY-3' },
    ];
    const chat = { sessionId: id, startTime: '2025-10-01T10:00:00.000Z', chatMessages, timeline: [] };
    const path = `.copilot/history-session-state/session_${id}_1759312800000.json`;
    return { id, path: on.write(path, JSON.stringify(chat, null, 2)) };
  }

  test.skipIf(lacks('copilot'))('lands where Copilot resumes it, and is never edited', SLOW, async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const { id } = writeChat(alex);
    const before = alex.snapshot(/^\.(local|cache)/);
    await handOver(alex, sam, id);
    expect(words(await copilot.real.resume(sam, id, 'NEXT-4'))).toEqual(['ASKED-1', 'FOUND-2', 'REPLY-3', 'NEXT-4']);
    expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ status: 'unchanged' }]);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ status: 'pending' }]);
    expect(alex.snapshot(/^\.(local|cache)/)).toEqual(before);
  });

  test('is listed until a log stands for it, and is removed alone', async () => {
    const alex = machine();
    const [chat, upgraded] = [writeChat(alex), writeChat(alex)];
    alex.write(`.copilot/session-state/${upgraded.id}.jsonl`, '');
    expect(await listed(alex)).toMatchObject([{ id: chat.id, title: 'ASKED-1' }]);
    await alex.json(['convert', chat.id, '--to', 'claude', '--move', '--dir', alex.project]);
    expect([chat.path, upgraded.path].map(existsSync)).toEqual([false, true]);
  });
});

test("a Codex rollout that names no directory has the one that its model's pwd printed", async () => {
  const [alex, id] = [machine(), randomUUID()];
  const records = [
    { id, timestamp: '2025-08-01T10:00:00.000Z' },
    message('user', 'Where am I?'),
    { type: 'function_call', name: 'shell', call_id: 'c1', arguments: '{"command":["bash","-lc","pwd && ls"]}' },
    { type: 'function_call_output', call_id: 'c1', output: JSON.stringify({ output: '/Users/alex/app\nsrc\n' }) },
  ];
  alex.write(`.codex/sessions/2025/08/01/rollout-2025-08-01T10-00-00-${id}.jsonl`, jsonLines(records));
  expect(await listed(alex)).toMatchObject([{ project: '/Users/alex/app' }]);
});

test.skipIf(lacks('codex'))("a trusted Codex thread resumes on another provider as the plan's note says", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const { id } = writeRollout(alex, turn(['ASKED-1', 'REPLY-2']), { header: { model_provider: 'sam-ai' } });
  configure(sam);
  const config = sam.read('.codex/config.toml');
  sam.write('.codex/config.toml', config.replace('model_provider = "sam-ai"', 'model_provider = "ollama"'));
  const { notes } = await sam.json(['import', await alex.pack(['export']), '--trust']);
  expect(notes.join()).toContain('"-c model_provider=sam-ai"');
  expect(words(await exec(sam, ['-c', 'model_provider=sam-ai', 'resume', id, 'NEXT-3']))).toContain('REPLY-2');
});

describe('a conversion gives the model what the source gave its own', () => {
  async function converted(alex, id, to) {
    const { sessions } = await alex.json(['convert', id, '--to', to]);
    const text = { claude, pi }[to].store.text(alex, sessions[0].id);
    return text.slice(Math.max(0, text.indexOf('compact_boundary'))).match(/[A-Z]{4,}-\d/g);
  }

  test('the prompts before a Codex compaction that lists no history, and a shell line', async () => {
    const alex = machine();
    const records = [
      ...turn(['ASKED-1', 'GONE-2'], { legacy: true }),
      { type: 'compacted', payload: { message: 'SUMMARY-3' } },
      ...turn(['ASKED-4', 'REPLY-5'], { legacy: true }),
      item(message('user', '<user_shell_command>ls: FILES-6</user_shell_command>')),
    ];
    const heard = await converted(alex, writeRollout(alex, records, { legacy: true }).id, 'claude');
    expect(heard).toEqual(expect.arrayContaining(['ASKED-1', 'SUMMARY-3', 'FILES-6']));
    expect(heard).not.toContain('GONE-2');
  });

  test("pi's branch summaries and the shell lines that are not hidden", async () => {
    const alex = machine();
    const { id } = pi.writeSession(alex, [
      pi.user('Begin'),
      pi.message('bashExecution', { command: 'ls', output: 'FILES-1' }),
      pi.message('bashExecution', { command: 'ls', output: 'HIDDEN-2', excludeFromContext: true }),
      { type: 'branch_summary', summary: 'TRIED-3' },
    ]);
    expect(new Set(await converted(alex, id, 'claude'))).toEqual(new Set(['FILES-1', 'TRIED-3']));
  });

  test("Claude Code's shell lines", async () => {
    const alex = machine();
    const lines = ['Begin', '<bash-input>ls TYPED-1</bash-input>', '<bash-stdout>FILES-2</bash-stdout>'];
    const { id } = claude.writeSession(
      alex,
      lines.map((line) => claude.user(line)),
    );
    expect(new Set(await converted(alex, id, 'pi'))).toEqual(new Set(['TYPED-1', 'FILES-2']));
  });
});
