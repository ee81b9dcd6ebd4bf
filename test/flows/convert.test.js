import { appendFileSync, copyFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { Tally } from '../../src/base/collections.ts';
import { portable } from '../../src/flows/convert/portable.ts';
import { holdsEveryText } from '../../src/flows/convert/removal.ts';
import { convert, land, listSessions, pack, planConversion } from '../../src/index.ts';
import { stepsOf } from '../../src/session/steps.ts';
import { assistant, store as claude, recordsOf, user, writeSession } from '../support/agents/claude.js';
import { opencode, real, store } from '../support/agents/opencode.js';
import { turn, writeRollout } from '../support/codex/rollouts.js';
import { itemsOf as itemsIn } from '../support/handover.js';
import { fakeSecret, jsonLines, machine, PNG } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const CHAT = [user('Hello'), assistant('Hi')];
const image = (media_type) => ({ type: 'image', source: { type: 'base64', media_type, data: PNG } });

const WORK = [
  user([image('image/png'), image('image/tiff'), { type: 'text', text: 'Fix the port' }]),
  assistant([{ type: 'thinking', thinking: 'PRIVATE-THOUGHT', signature: 'c2ln' }]),
  {
    type: 'assistant',
    message: { role: 'assistant', model: 'claude-source-9', content: [{ type: 'text', text: 'Looking.' }] },
  },
  assistant([{ type: 'tool_use', id: 't1', name: 'Read', input: { file_path: 'port.ts' } }]),
  user([
    {
      type: 'tool_result',
      tool_use_id: 't1',
      content: [{ type: 'text', text: 'port 80 '.repeat(500) }, image('image/png')],
    },
  ]),
  assistant('Fixed.'),
  user('<command-name>/cost</command-name>'),
  user('Now test it'),
  assistant([{ type: 'tool_use', id: 't2', name: 'Bash', input: { command: 'npm test' } }]),
  { type: 'custom-title', customTitle: 'Port change' },
];

async function setUp(records = CHAT) {
  const alex = machine();
  await store.prepare(alex);
  const { id, path } = writeSession(alex, records);
  const options = { host: alex.host, ids: [id], to: 'opencode' };
  const run = async (more) => (await convert({ ...options, ...more })).sessions;
  const adapter = await loadAdapter('opencode');
  const itemsOf = (made) => [...adapter.format.readConversation(adapter.store.files(alex.host, made)[0])];
  return { alex, id, path, options, run, itemsOf };
}

const brief = ({ kind, role, text, summary }) =>
  `${role ?? kind}: ${(text ?? summary ?? kind).replace(/\[Converted by.*?\]/, 'NOTICE')}`;

test('--text-only carries text, images and the title, says where they come from, and counts the rest', async () => {
  const { alex, id, run, itemsOf } = await setUp(WORK);
  const [made] = await run({ textOnly: true, settings: { model: 'acme/small' } });
  const items = itemsOf(made);
  expect(items[0].text).toContain(`Claude Code session ${id}`);
  expect(items.map(brief).sort()).toEqual([
    'assistant: Looking.\n\nFixed.',
    'user: Fix the port',
    'user: NOTICE',
    'user: Now test it',
    'user: image',
  ]);
  expect(made.leftOut).toEqual({
    'reasoning blocks': 1,
    'tool calls': 2,
    'tool results': 1,
    'tool images': 1,
    'other attachments': 1,
    'agent notices': 1,
  });
  expect((await listSessions({ host: alex.host, agent: 'opencode' })).sessions).toMatchObject([
    { title: '[from Claude Code] Port change' },
  ]);
  const text = await store.text(alex, made.id);
  expect(text).toContain('acme');
  expect(text).not.toMatch(/PRIVATE-THOUGHT|c2ln|claude-source-9|port\.ts/);
});

test('follows the live branch, and repeats what a compaction kept after its summary', async () => {
  const boundary = {
    type: 'system',
    subtype: 'compact_boundary',
    parentUuid: null,
    compactMetadata: { preservedMessages: { uuids: ['kept'] } },
  };
  const { run, itemsOf } = await setUp([
    user('Old'),
    assistant('Older', { uuid: 'fork' }),
    user('Abandoned'),
    user('Recent', { parentUuid: 'fork', uuid: 'kept' }),
    boundary,
    user('In short', { isCompactSummary: true }),
    assistant('After'),
  ]);
  expect(itemsOf((await run())[0]).map(brief)).toEqual([
    'user: NOTICE',
    'user: Old',
    'assistant: Older',
    'user: Recent',
    'compaction: NOTICE\n\nIn short',
    'user: Recent',
    'assistant: After',
  ]);
});

test('times never go back or into the future, and a summary that cannot be read is counted', () => {
  const said = (time) => ({ kind: 'message', role: 'user', text: 'x', time });
  const leftOut = new Tally();
  const source = [said(50), said(20), said(Number.NaN), { kind: 'compaction', summary: '', kept: [] }, said(9e15)];
  const items = [...portable(stepsOf(source, leftOut), { notice: 'From A', budget: 9000, updatedAt: 99 })];
  expect(items.slice(0, -1).map(({ time }) => time)).toEqual([50, 50, 50, 50, 50]);
  expect(items.at(-1).time).toBeLessThanOrEqual(Date.now());
  expect(leftOut.toJSON()).toEqual({ 'unreadable summaries': 1 });
});

test('a source that was rewound becomes a second session, although it is as long as before', async () => {
  const { alex, id, path, run, itemsOf } = await setUp([...CHAT, user('Left'), assistant('Went left')]);
  const [first] = await run();
  const parentUuid = recordsOf(alex, id)[1].uuid;
  appendFileSync(
    path,
    jsonLines([user('Right', { uuid: 'a', parentUuid }), assistant('Went right', { uuid: 'b', parentUuid: 'a' })]),
  );
  const [second] = await run();
  expect(second).toMatchObject({ status: 'forked', forkedFrom: first.id, leftOut: { 'rewound turns': 1 } });
  expect(first.leftOut).toEqual({});
  expect([first, second].map((made) => itemsOf(made).at(-1).text)).toEqual(['Went left', 'Went right']);
});

test.each([false, true])('import --to goes on where only the masks have changed, with tools: %s', async (withTools) => {
  const [first, second] = [fakeSecret(), `${fakeSecret().slice(0, -4)}Zq7x`];
  const { alex, id } = await setUp([
    user(`Use ${first} on Bluebird`),
    assistant([{ type: 'tool_use', id: 't1', name: 'Read', input: {} }]),
    user([{ type: 'tool_result', tool_use_id: 't1', content: `Bluebird ${'word '.repeat(200)}` }]),
    assistant('Done'),
  ]);
  const sam = machine('sam');
  async function handOver(options) {
    const { path } = await pack({ host: alex.host, ids: [id], out: join(alex.root, 'bundle'), ...options });
    return (await land(path, { host: sam.host, to: 'codex', withTools })).sessions[0];
  }
  const made = await handOver({ mask: ['Bluebird'] });
  claude.addTurn(alex, id, [`Or ${second}, not [REDACTED:password#99]`, 'Fine']);
  expect(await handOver({ mask: ['Bluebird'] })).toMatchObject({ status: 'updated', id: made.id });
  expect(await handOver({ redact: false })).toMatchObject({ status: 'unchanged', id: made.id });
});

test('converting a project there and back makes no copies, until a copy has gone on', async () => {
  const { alex, run } = await setUp();
  const statuses = async (to) =>
    Object.fromEntries((await run({ ids: ['.'], to })).map(({ source, status }) => [source.agent, status]));
  const [made] = await run();
  expect(await statuses('opencode')).toEqual({ claude: 'unchanged', opencode: 'skipped' });
  expect(await statuses('claude')).toEqual({ claude: 'skipped', opencode: 'skipped' });
  expect(await statuses('codex')).toEqual({ claude: 'new', opencode: 'skipped' });
  await store.addTurn(alex, made.id, ['Hello', 'Again']);
  expect(await statuses('claude')).toEqual({ claude: 'skipped', codex: 'skipped', opencode: 'updated' });
});

test('each target gets an id of its own, so that an id goes on naming one session', async () => {
  const { run } = await setUp();
  expect((await run({ to: 'codex' }))[0].id).not.toBe((await run({ to: 'pi' }))[0].id);
});

test('finds out whose a source store is', async () => {
  const { alex, id, run } = await setUp();
  renameSync(join(alex.home, '.claude'), join(alex.home, 'backup'));
  expect(await run({ source: { root: '~/backup/' } })).toMatchObject([
    { status: 'new', source: { agent: 'claude', id } },
  ]);
});

test('--last passes over sessions that are in the target already', async () => {
  const { alex, id, run } = await setUp();
  await store.addTurn(alex, (await run())[0].id, ['Newer', 'Yes']);
  expect(await run({ ids: [], last: true })).toMatchObject([{ status: 'unchanged', source: { id } }]);
});

test('a folder of transcripts is reported item by item, without side logs or duplicates', async () => {
  const { alex, id, path, run } = await setUp();
  const text = readFileSync(path, 'utf8');
  alex.write(`saved/${id}.jsonl`, `\ufeff${text.replaceAll('\n', '\r\n\r\n')}{"type":"us`);
  alex.write(`saved/${id}/subagents/agent-a.jsonl`, text);
  alex.write(`saved/again/${id}.jsonl`, text);
  alex.write('saved/data.jsonl', '{"rows":1}\n');
  writeSession(alex, CHAT, { project: join(alex.home, 'saved/a project') });
  const sessions = await run({ ids: ['~/saved/'], agent: 'claude', dir: '~/elsewhere' });
  expect(sessions.map(({ status }) => status)).toEqual(['new', 'unchanged', 'skipped']);
  expect(sessions[0].leftOut).toMatchObject({ 'damaged lines': 1 });
  expect((await listSessions({ host: alex.host, agent: 'opencode' })).sessions).toMatchObject([
    { project: join(alex.home, 'elsewhere') },
  ]);
});

describe('--move', () => {
  test('keeps a source that changes after the plan', async () => {
    const { alex, id, path, options } = await setUp();
    const plan = await planConversion({ ...options, move: true });
    onTestFinished(plan.discard);
    claude.addTurn(alex, id, ['Late', 'Reply']);
    const [made] = (await plan.commit()).sessions;
    expect(made).toMatchObject({
      status: 'new',
      source: { removed: false },
      detail: expect.stringContaining('changed'),
    });
    expect(readFileSync(path, 'utf8')).toContain('Late');
  });

  test('keeps the source when the target is gone by the time it is read back', async () => {
    const { alex, path, options, run } = await setUp();
    await run();
    const plan = await planConversion({ ...options, move: true });
    onTestFinished(plan.discard);
    await alex.json(['undo']);
    expect((await plan.commit()).sessions).toMatchObject([
      { source: { removed: false }, detail: expect.stringContaining('does not give back') },
    ]);
    expect(existsSync(path)).toBe(true);
  });

  test('removes a Codex thread together with its fork, and never without it', async () => {
    const { alex, run } = await setUp();
    const parent = writeRollout(alex, turn(['One', 'Two'], { cwd: alex.project }));
    writeRollout(alex, turn(['Three', 'Four'], { cwd: alex.project }), { base: parent });
    const left = async () => (await listSessions({ host: alex.host, agent: 'codex' })).sessions;
    expect(await run({ ids: [parent.id], move: true })).toMatchObject([
      { source: { removed: false }, detail: expect.stringContaining('fork') },
    ]);
    await run({ ids: ['.'], agent: 'codex', move: true });
    expect(await left()).toEqual([]);
    await alex.json(['undo']);
    expect(await left()).toHaveLength(2);
  });

  test('knows a format that drops or reorders a text', () => {
    const said = (...texts) => texts.map((text) => ({ kind: 'message', role: 'user', text }));
    expect(holdsEveryText(said('Summary: one\n\ntwo', 'three'), said('one', 'two\n', 'three'))).toBe(true);
    expect(holdsEveryText(said('one', 'three'), said('one', 'two', 'three'))).toBe(false);
    expect(holdsEveryText(said('two one'), said('one', 'two'))).toBe(false);
  });

  test('removes only the file that was named, not the stored session with its id', async () => {
    const { alex, id, path, run } = await setUp();
    const copy = join(alex.home, `${id}.jsonl`);
    copyFileSync(path, copy);
    const task = alex.write(`.claude/tasks/${id}/1.json`, '{}');
    await run({ ids: [copy], move: true });
    expect([copy, path, task].map(existsSync)).toEqual([false, true, true]);
  });

  test('removes a stored session that is named twice, but never a part of one', async () => {
    const { alex, id, path, run } = await setUp();
    const part = join(path.replace('.jsonl', ''), 'subagents/agent-a.jsonl');
    alex.write(relative(alex.home, part), readFileSync(path));
    expect(await run({ ids: [part], move: true })).toMatchObject([{ status: 'new', source: { removed: false } }]);
    expect(existsSync(part)).toBe(true);
    expect(await run({ ids: [id, path], move: true })).toMatchObject([{ source: { removed: true } }]);
    expect([path, part].map(existsSync)).toEqual([false, false]);
  });

  test('gives exit 3 for an open session, and undo spares a target that has gone on', async () => {
    const { alex, id, path } = await setUp();
    const args = ['convert', id, '--to', 'opencode', '--move'];
    const marker = alex.write('.claude/sessions/1.json', JSON.stringify({ pid: process.pid, sessionId: id }));
    expect((await alex.baton([...args, '--yes'])).code).toBe(3);
    writeFileSync(marker, '{}');
    const [made] = (await alex.json(args)).sessions;
    expect(existsSync(path)).toBe(false);
    await store.addTurn(alex, made.id, ['More', 'WALRUS']);
    expect(await alex.baton(['undo', '--yes'])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('convert 1 stays'),
    });
    expect(existsSync(path)).toBe(true);
    expect(await store.text(alex, made.id)).toContain('WALRUS');
  });
});

test.each([
  [{ to: 'vim' }, /no agent "vim"/],
  [{ ids: [] }, /Name the sessions/],
  [{ ids: ['./missing.jsonl'] }, /does not exist/],
  [{ ids: ['~/.claude/sessions'], agent: 'claude' }, /holds no transcript/],
  [{ ids: ['~/.claude/sessions/1.json'], agent: 'claude' }, /not a transcript of Claude Code/],
  [{ source: { root: '~/nowhere' } }, /No sessions were found in the source store/],
  [{ out: 'out', move: true }, /--out only writes files/],
])('refuses %j', async (more, message) => {
  const { alex, run } = await setUp();
  alex.write('.claude/sessions/1.json', '{}');
  await expect(run(more)).rejects.toThrow(message);
});

test('the command shows its plan without secrets, asks, and fails only the item that cannot go', async () => {
  const secret = fakeSecret();
  const { alex, id } = await setUp([user(`Use ${secret}`), assistant('Hi')]);
  const before = alex.snapshot();
  const args = ['convert', id.slice(0, 8), '--to', 'OpenCode'];
  const dry = await alex.baton([...args, '--dry-run']);
  expect(dry).toMatchObject({ code: 0, stdout: expect.stringMatching(/new +claude \S+ +→ opencode ses_.*REDACTED/) });
  expect((await alex.baton(args)).code).toBe(1);
  expect(alex.snapshot()).toEqual(before);

  const empty = writeSession(alex, [user('<command-name>/cost</command-name>')]).id;
  const { code, stdout, stderr } = await alex.baton(['convert', id, empty, '--to', 'opencode', '--yes']);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`${empty}: It holds no message`)]);
  expect(stdout).toMatch(/1 new session.*1 session failed[\s\S]*opencode --session ses_/);
  expect(stdout).not.toContain(secret.slice(4, 12));
});

test('receive refuses an unknown agent before it spends the code', async () => {
  const servers = ['--rendezvous', 'ws://127.0.0.1:1/v1'];
  const { code, stderr } = await machine().baton(['receive', '7-october-stormy', '--to', 'vim', '--yes', ...servers]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('no agent "vim"')]);
});

test.skipIf(lacks('opencode'))('the real opencode imports what --out writes', { timeout: 300_000 }, async () => {
  const { run } = await setUp(WORK);
  const sam = machine('sam');
  const [{ id, path }] = await run({ out: sam.temp });
  await opencode(sam, ['import', path]);
  expect(await real.shows(sam, id)).toMatch(/image\/png.*Fix the port.*Fixed\./);
});

test.each([
  ['codex', 'update_plan'],
  ['opencode', 'todowrite'],
  ['pi', 'todo_list'],
])("Claude Code's open tasks reach %s as one call of %s, and a later turn still continues it", async (to, name) => {
  const used = (id, name, input, content) => [
    assistant([{ type: 'tool_use', id, name, input }]),
    user([{ type: 'tool_result', tool_use_id: id, content }]),
  ];
  const { alex, id, run } = await setUp([
    user('Plan it'),
    ...used('t1', 'TaskCreate', { subject: 'Parse' }, 'Task #1 created'),
    ...used('t2', 'TaskCreate', { subject: 'Print' }, 'Task #2 created'),
    ...used('t3', 'TaskUpdate', { taskId: '1', status: 'completed' }, 'Updated task #1'),
    ...used('t4', 'Bash', { command: 'ls' }, 'files'),
  ]);
  const [made] = await run({ to });
  const items = await itemsIn(alex, to, made.id);
  const [list, ...others] = items.filter((item) => item.name === name);
  expect(others).toEqual([]);
  expect(items).toContainEqual(expect.objectContaining({ id: list.id, text: '[Open tasks]\n- [pending] Print' }));
  claude.addTurn(alex, id, ['Go on', 'Done']);
  expect(await run({ to })).toMatchObject([{ id: made.id, status: 'updated' }]);
});

test('the lists of open tasks count towards the budget', async () => {
  const turn = (n) => [
    user(`Step ${n}`),
    assistant([{ type: 'tool_use', id: `t${n}`, name: 'TaskCreate', input: { subject: `Task ${n} `.repeat(12) } }]),
    user([{ type: 'tool_result', tool_use_id: `t${n}`, content: `Task #${n} created` }]),
  ];
  const { run } = await setUp(Array.from({ length: 40 }, (_, n) => turn(n + 1)).flat());
  const [{ size }] = await run({ to: 'codex', budget: 12_000 });
  expect(size.hasDigest).toBe(true);
  expect(size.tokens).toBeLessThanOrEqual(12_000);
});
