import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { Tally } from '../../src/base/collections.ts';
import { convert, land, pack } from '../../src/index.ts';
import { fromShared, toShared } from '../../src/session/tools.ts';
import { assistant, store as claude, user, writeSession } from '../support/agents/claude.js';
import { agents } from '../support/agents.js';
import { turn, writeRollout } from '../support/codex/rollouts.js';
import { fakeSecret, machine, PNG, randomText } from '../support/machine.js';
import { lacks } from '../support/programs.js';

let calls = 0;
function tool(name, input, content, more) {
  const id = `t${++calls}`;
  return [
    assistant([{ type: 'tool_use', id, name, input }]),
    user([{ type: 'tool_result', tool_use_id: id, content, ...more }]),
  ];
}

const PLAN = Array.from({ length: 25 }, (_, step) => `${step + 1}. STEP-${step + 1} ${'of the plan '.repeat(8)}`).join(
  '\n',
);
const TASK = [
  user([
    { type: 'text', text: 'Build it, and LEAVE-THE-DATABASE' },
    { type: 'text', text: '<system-reminder>\nREMINDER\n</system-reminder>' },
  ]),
  ...tool(
    'AskUserQuestion',
    { questions: [{ question: 'Which port?' }] },
    'User has answered: "Which port?"="PORT-8080"',
  ),
  ...tool('ExitPlanMode', { plan: PLAN }, 'User has approved your plan.'),
  assistant('Starting on the plan.'),
  ...tool('TodoWrite', { todos: [{ content: 'OPEN-TODO', status: 'pending', activeForm: 'Doing' }] }, 'Noted'),
  ...tool('Read', { file_path: 'src/a b.ts' }, 'port 80'),
  ...tool('Edit', { file_path: 'src/EDITED.ts', old_string: 'port 80', new_string: 'port 8080' }, 'Edited'),
  ...tool('Write', { file_path: 'src/new.ts', content: 'x\n' }, ''),
  ...tool('Agent', { prompt: 'Look around' }, 'SUBAGENT-REPORT'),
  ...tool('mcp__my.server__ask', { q: 1 }, 'Other'),
  ...tool('Bash', { command: 'rm -r build' }, "The user doesn't want to proceed. The user said:\nKEEP-THE-BUILD", {
    is_error: true,
  }),
  user('<task-notification><result>LATE-REPORT</result></task-notification>'),
  user('<command-name>/review</command-name>\n<command-args>MIND-THE-LOCKS</command-args>'),
  ...tool('Bash', { command: 'npm test' }, `${'passed\n'.repeat(400)}FAILING-LINE`),
  assistant([{ type: 'tool_use', id: 'last', name: 'Bash', input: { command: 'touch NEVER-AGAIN' } }]),
];
const LASTING = [
  'LEAVE-THE-DATABASE',
  'PORT-8080',
  'STEP-1 ',
  'STEP-25',
  'OPEN-TODO',
  'SUBAGENT-REPORT',
  'KEEP-THE-BUILD',
  'LATE-REPORT',
  'MIND-THE-LOCKS',
];

const filler = (count) =>
  Array.from({ length: count }, (_, at) => [
    user(`PROMPT-${at}.`),
    ...tool('Bash', { command: `make ${at}` }, `${'line of output\n'.repeat(300)}END-${at}.`),
    assistant(`Made ${at}`),
  ]).flat();

async function itemsOf({ host }, agent, id) {
  const { store, format } = await loadAdapter(agent);
  return [...format.readConversation(store.files(host, store.list(host, (each) => each === id)[0])[0])];
}

/** What the model is sent. */
const contextOf = (items) =>
  JSON.stringify(
    items.slice(
      Math.max(
        0,
        items.findLastIndex(({ kind }) => kind === 'compaction'),
      ),
    ),
  );

async function converted(records, to, options) {
  const alex = machine();
  await agents.find(({ name }) => name === to).store.prepare?.(alex);
  const { id, path } = writeSession(alex, records);
  const run = async (more) =>
    (await convert({ host: alex.host, ids: [id], agent: 'claude', to, ...options, ...more })).sessions[0];
  const made = await run();
  return { alex, id, path, run, made, items: await itemsOf(alex, to, made.id) };
}

describe.each(agents.filter(({ name }) => name !== 'claude'))('into $name', ({ name }) => {
  test('every call has its result, a valid name and an id of the right form', async () => {
    const { items } = await converted(TASK, name);
    const [made, results] = ['call', 'result'].map((wanted) => items.filter(({ kind }) => kind === wanted));
    expect(made).toHaveLength(12);
    expect(results.map(({ id }) => id)).toEqual(made.map(({ id }) => id));
    expect(new Set(made.map(({ id }) => id)).size).toBe(12);
    for (const call of made) expect(`${call.id} ${call.name}`).toMatch(/^[a-z]+_\w{32} [\w-]+$/);
    for (const { text } of results) expect(text).not.toBe('');
    expect(results.at(-2).text).toBe(`${'passed\n'.repeat(400)}FAILING-LINE`);
    expect(results.at(-1)).toMatchObject({ failed: true, text: expect.stringContaining('interrupted') });
    for (const text of LASTING) expect(JSON.stringify(items)).toContain(text);
    expect(JSON.stringify(items)).not.toContain('REMINDER');
  });

  const edit = { old_string: 'a', new_string: 'b' };
  const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
  test("a result's image is either stored or reported as left out", async () => {
    const alex = machine();
    await agents.find((agent) => agent.name === name).store.prepare?.(alex);
    const { id } = writeSession(alex, [user('Go'), ...tool('Read', { file_path: 'a.png' }, [picture])]);
    const { sessions, leftOut } = await convert({ host: alex.host, ids: [id], agent: 'claude', to: name });
    const stored = (await itemsOf(alex, name, sessions[0].id)).filter(({ kind }) => kind === 'image');
    expect(stored.length + (leftOut.images ?? 0)).toBe(1);
  });

  test.each([
    ['a call without its result', TASK],
    ['prompts without a reply', [...filler(1), user('Go on'), user([{ type: 'text', text: 'See' }, picture])]],
    [
      'a patch in parts',
      [user('Go'), assistant('Editing'), ...tool('MultiEdit', { file_path: 'a', edits: [edit, edit] }, 'Done')],
    ],
    ['its first prompt', [user('Go')]],
  ])('a session that a limit stopped at %s is converted once, and continued on the way back', async (_, records) => {
    const { alex, id, run, made } = await converted(records, name);
    const before = await itemsOf(alex, 'claude', id);
    expect(await run()).toMatchObject({ status: 'unchanged', id: made.id });
    await agents.find((agent) => agent.name === name).store.addTurn(alex, made.id, ['More', 'Done']);
    const { sessions } = await convert({ host: alex.host, ids: [made.id], agent: name, to: 'claude' });
    expect(sessions).toMatchObject([{ status: 'updated', id }]);
    expect(await itemsOf(alex, 'claude', id)).toMatchObject([...before, { text: 'More' }, { text: 'Done' }]);
    expect(await run()).toMatchObject({ status: 'unchanged', id: made.id });
  });
});

test("calls take the target's names and arguments, there and back", async () => {
  const callsIn = (items) => items.flatMap(({ kind, name, input }) => (kind === 'call' ? [[name, input]] : []));
  const { alex, made, items } = await converted(TASK, 'codex');
  expect(callsIn(items).slice(2, 8)).toEqual([
    ['update_plan', { plan: [{ step: 'OPEN-TODO', status: 'pending' }] }],
    ['exec_command', { cmd: "cat 'src/a b.ts'" }],
    ['apply_patch', '*** Begin Patch\n*** Update File: src/EDITED.ts\n@@\n-port 80\n+port 8080\n*** End Patch'],
    ['apply_patch', '*** Begin Patch\n*** Add File: src/new.ts\n+x\n*** End Patch'],
    ['Agent', { prompt: 'Look around' }],
    ['mcp__my_server__ask', { q: 1 }],
  ]);
  const [next] = (await convert({ host: alex.host, ids: [made.id], to: 'pi' })).sessions;
  const third = await itemsOf(alex, 'pi', next.id);
  expect(callsIn(third).slice(4, 6)).toEqual([
    ['edit', { path: 'src/EDITED.ts', edits: [{ oldText: 'port 80', newText: 'port 8080' }] }],
    ['write', { path: 'src/new.ts', content: 'x\n' }],
  ]);
  expect(JSON.stringify(third).match(/Converted by/g)).toHaveLength(1);
  expect((await convert({ host: alex.host, ids: [next.id], to: 'claude' })).sessions).toMatchObject([
    { status: 'unchanged' },
  ]);
});

test.each(agents)('$name reads the calls that are written in its names', async ({ name }) => {
  const { dialect } = (await loadAdapter(name)).format;
  const samples = {
    shell: { command: 'ls' },
    read: { path: 'a', offset: 3, limit: 4 },
    write: { path: 'a', content: 'b' },
    edit: { path: 'a', old: 'b', new: 'c' },
    search: { pattern: 'x', path: 'src', include: '*.ts' },
    todo: { todos: [{ content: 'x', status: 'pending' }] },
  };
  for (const [tool, args] of Object.entries(samples)) {
    for (const own of fromShared(dialect, { tool, args }) ?? [])
      expect(toShared(dialect, own.name, own.input)).toMatchObject(own.shared);
  }
});

test.each(agents)("$name's reader counts the lines that it passes over", async ({ name }) => {
  const leftOut = new Tally();
  const log = { name: 'transcript.jsonl', read: () => [Buffer.from('{"type":"torn\n')] };
  expect([...(await loadAdapter(name)).format.readConversation(log, leftOut)]).toEqual([]);
  expect(leftOut.toJSON()).toEqual({ 'damaged lines': 1 });
});

test("--text-only keeps the user's words, the plan, the reports and the to-do list", async () => {
  const { items } = await converted(TASK, 'codex', { textOnly: true });
  expect(items.every(({ kind }) => kind === 'message')).toBe(true);
  for (const text of LASTING) expect(JSON.stringify(items)).toContain(text);
  expect(JSON.stringify(items.filter(({ role }) => role === 'user'))).not.toMatch(/REPORT|FAILING-LINE/);
});

test.each([
  'Tool "Bash" was not run because the user rejected the approval request. Reason: KEEP-THE-BUILD',
  'The user rejected this tool call. User feedback: KEEP-THE-BUILD',
  'The user rejected permission to use this specific tool call with the following feedback: KEEP-THE-BUILD',
])('--text-only keeps the words in: %s', async (words) => {
  const records = [user('Go'), ...tool('Bash', { command: 'rm -r build' }, words, { is_error: true })];
  expect(contextOf((await converted(records, 'pi', { textOnly: true })).items)).toContain('KEEP-THE-BUILD');
});

test('the plan and the answers are still known as such in a third agent', async () => {
  const { alex, made } = await converted(TASK, 'pi');
  const [next] = (await convert({ host: alex.host, ids: [made.id], to: 'codex', textOnly: true })).sessions;
  const text = JSON.stringify(await itemsOf(alex, 'codex', next.id));
  expect(LASTING.filter((each) => !text.includes(each))).toEqual([]);
});

test("the plan and the to-do list outlive the source's own compaction", async () => {
  const boundary = { type: 'system', subtype: 'compact_boundary', parentUuid: null, compactMetadata: {} };
  const { items } = await converted([...TASK, boundary, user('In short', { isCompactSummary: true })], 'pi');
  expect(contextOf(items)).toMatch(/In short.*STEP-25.*OPEN-TODO/);
});

describe('past the budget', () => {
  test('the transcript has all, and the model a digest and the latest turns', async () => {
    const { alex, id, run, made, items } = await converted([...TASK, ...filler(60)], 'codex', { budget: 20_000 });
    expect(items.filter(({ kind }) => kind === 'result')).toHaveLength(72);
    const context = contextOf(items);
    for (const text of [...LASTING, 'src/EDITED.ts', ...Array.from({ length: 60 }, (_, at) => `PROMPT-${at}.`)])
      expect(context).toContain(text);
    expect(context).toContain(JSON.stringify(`${'line of output\n'.repeat(300)}END-59.`));
    expect(context).not.toContain('END-3.');
    expect(made.size).toMatchObject({ budget: 20_000, hasDigest: true });
    expect(made.size.tokens).toBeLessThanOrEqual(20_000);
    expect(context.length / 4).toBeLessThan(made.size.tokens);
    claude.addTurn(alex, id, ['More', 'Done']);
    expect(await run()).toMatchObject({ status: 'updated', id: made.id });
  });

  test.each(['codex', 'pi', 'antigravity'])('%s gains the turns of a source that outgrows its digest', async (to) => {
    const { alex, id, run, made } = await converted([...TASK, ...filler(5)], to, { budget: 20_000 });
    expect(made.size.hasDigest).toBe(false);
    const { store } = agents.find(({ name }) => name === to);
    async function grown(lap) {
      for (let at = 0; at < 12; at++) claude.addTurn(alex, id, [`LAP-${lap}-${at}.`, 'word '.repeat(1000)]);
      const again = await run();
      expect(again.size.tokens).toBeLessThanOrEqual(20_000);
      const items = await itemsOf(alex, to, again.id);
      const wanted = ['Digest', ...LASTING, 'LAP-1-0.', `"LAP-${lap}-11."`];
      expect(wanted.filter((text) => !contextOf(items).includes(text))).toEqual([]);
      expect(items.filter(({ text }) => text?.startsWith('LAP-'))).toHaveLength(12 * lap);
      expect(await run()).toMatchObject({
        status: 'unchanged',
        id: again.id,
        size: { hasDigest: to !== 'antigravity' },
      });
      return again;
    }
    for (const lap of [1, 2]) expect(await grown(lap)).toMatchObject({ status: 'updated', id: made.id });
    await store.addTurn(alex, made.id, ['Elsewhere', 'Yes']);
    const fork = await grown(3);
    expect(fork).toMatchObject({ status: 'forked', forkedFrom: made.id });
    expect(await grown(4)).toMatchObject({ status: 'updated', id: fork.id });
  });

  test('an original that has been running on a larger window keeps its own history on the way back', async () => {
    const long = [user('Read'), ...tool('Bash', { command: 'make' }, 'line of output\n'.repeat(50_000))];
    const { alex, id, made } = await converted(long, 'pi');
    const { store } = agents.find(({ name }) => name === 'pi');
    async function back(reply) {
      store.addTurn(alex, made.id, ['More', reply]);
      const [session] = (await convert({ host: alex.host, ids: [made.id], to: 'claude' })).sessions;
      expect(session).toMatchObject({ status: 'updated', id });
      return session.size.hasDigest;
    }
    expect([await back('Done'), await back('word '.repeat(20_000))]).toEqual([false, true]);
  });

  test('an output that alone is too long loses its middle', async () => {
    const output = `FIRST-LINE\n${'😀 passed\n'.repeat(50_000)}FAILING-LINE`;
    const { made, items } = await converted([user('Test'), ...tool('Bash', { command: 'npm test' }, output)], 'pi', {
      budget: 5000,
    });
    expect(items.find(({ kind }) => kind === 'result').text).toBe(output);
    expect(contextOf(items)).toMatch(/FIRST-LINE[^\ufffd]*characters left out[^\ufffd]*FAILING-LINE/);
    expect(made.size.tokens).toBeLessThanOrEqual(5000);
  });

  test('more prompts than can be listed still fit', async () => {
    const { made, items } = await converted(filler(300), 'pi', { budget: 1000 });
    expect(made.size.tokens).toBeLessThanOrEqual(1000);
    expect(contextOf(items)).toMatch(/PROMPT-0\..*more left out.*PROMPT-299\./);
  });
});

test('a digest takes the place of an encrypted summary, in a share and in a conversion', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const item = (payload) => ({ type: 'response_item', payload });
  const patch = '*** Begin Patch\n*** Update File: EDITED.ts\n@@\n-a\n+b\n*** End Patch';
  const noise = Array.from({ length: 100 }, (_, at) => [
    item({ type: 'function_call', name: 'exec_command', arguments: '{"cmd":"ls"}', call_id: `c${at}` }),
    item({ type: 'function_call_output', call_id: `c${at}`, output: `OUTPUT-${at}.` }),
  ]);
  const { id } = writeRollout(alex, [
    ...turn([`FIRST-PROMPT with ${fakeSecret()}`, 'Yes'], { cwd: alex.project }),
    item({ type: 'custom_tool_call', name: 'apply_patch', input: patch, call_id: 'p' }),
    item({ type: 'custom_tool_call_output', call_id: 'p', output: 'Done' }),
    ...noise.flat(),
    {
      type: 'compacted',
      payload: { message: '', replacement_history: [{ type: 'compaction', encrypted_content: 'SEALED' }] },
    },
    ...turn(['Later', 'Fine'], { cwd: alex.project }),
  ]);
  const { path } = await pack({ host: alex.host, ids: [id], out: join(alex.root, 'bundle') });
  await land(path, { host: sam.host });
  const [made] = (await convert({ host: alex.host, ids: [id], to: 'claude' })).sessions;
  for (const items of [await itemsOf(sam, 'codex', id), await itemsOf(alex, 'claude', made.id)]) {
    expect(contextOf(items)).toMatch(/Digest.*FIRST-PROMPT with \[REDACTED.*EDITED\.ts.*OUTPUT-99\..*Later/);
    expect(contextOf(items)).not.toMatch(/SEALED|OUTPUT-3\./);
  }
  expect((await land(path, { host: alex.host })).sessions).toMatchObject([{ status: 'unchanged' }]);
});

test("another agent's own arguments are left behind, and a directory goes into the command", async () => {
  const { dialect } = (await loadAdapter('pi')).format;
  const args = { command: 'ls', directory: 'a b', description: 'List', timeout: 60_000 };
  expect(fromShared(dialect, { tool: 'shell', args })[0].input).toEqual({ command: "cd 'a b' && ls" });
});

test('secrets are masked unless --no-redact, without which --move keeps their only copy', async () => {
  const secret = fakeSecret();
  const records = [user(`Use ${secret}`), ...tool('Bash', { command: `echo ${secret}` }, secret)];
  const { alex, path, run, made, items } = await converted(records, 'codex');
  expect(Object.values(made.masked)).toEqual([1]);
  expect(JSON.stringify(items).match(/REDACTED/g)).toHaveLength(3);
  expect(await run({ move: true })).toMatchObject({ status: 'failed', detail: expect.stringContaining('--no-redact') });
  expect(readFileSync(path, 'utf8')).toContain(secret);
  const moved = await run({ move: true, redact: false });
  expect(moved).toMatchObject({ status: 'new', source: { removed: true } });
  expect(JSON.stringify(await itemsOf(alex, 'codex', moved.id))).toContain(secret);
});

test('worker threads give the same conversion, with a late secret masked where it stood bare before', async () => {
  const alex = machine();
  const value = randomText(24);
  const { id } = writeSession(alex, [user(`Try ${value}`), ...filler(400), user(`DB_PASSWORD=${value}`)]);
  const texts = [];
  for (const BATON_THREADS of ['0', '2']) {
    const args = ['convert', id, '--to', 'pi', '--out', join(alex.root, BATON_THREADS)];
    const { sessions } = await alex.json(args, { env: { BATON_THREADS } });
    texts.push(readFileSync(sessions[0].path, 'utf8'));
  }
  expect([texts[0] === texts[1], texts[1].includes(value)]).toEqual([true, false]);
});

test('a record that Claude Code wrote again counts where its last copy hangs', async () => {
  const at = (uuid, parentUuid) => ({ uuid, parentUuid });
  const { items } = await converted(
    [
      user('One', at('a', null)),
      assistant('Two', at('b', 'a')),
      user('Rewound', at('c', 'b')),
      user('First copy', at('d', 'c')),
      user('Last copy', at('d', 'b')),
      assistant('End', at('e', 'd')),
    ],
    'pi',
  );
  expect(items.slice(1).map(({ text }) => text)).toEqual(['One', 'Two', 'Last copy', 'End']);
});

test('a conversion that 0.1.0 made is left as it is', async () => {
  const alex = machine();
  const { id } = writeRollout(alex, turn(['One', 'Two'], { cwd: alex.project }));
  const notice = `[Converted by baton from Codex session ${id}. The earlier replies were written there, not by you.]`;
  const { landing } = await loadAdapter('claude');
  const earlier = [false, true].map((withTools) =>
    writeSession(alex, [user(notice), user('One'), assistant('Two')], {
      id: landing.deriveId(`codex ${id} to claude ${withTools} `),
    }),
  );
  const texts = () => earlier.map(({ path }) => readFileSync(path, 'utf8'));
  const before = texts();
  for (const textOnly of [false, true])
    expect((await convert({ host: alex.host, ids: [id], to: 'claude', textOnly })).sessions).toMatchObject([
      { status: 'new' },
    ]);
  expect(texts()).toEqual(before);
});

test("a copy that ends Claude Code's log is its leaf", async () => {
  const start = [user('One', { uuid: 'a', parentUuid: null }), assistant('Two', { uuid: 'b', parentUuid: 'a' })];
  const { items } = await converted([...start, user('Three', { uuid: 'c', parentUuid: 'b' }), ...start], 'pi');
  expect(items.slice(1).map(({ text }) => text)).toEqual(['One', 'Two']);
});

test('half a character is mended', async () => {
  const { items } = await converted(
    [user('Cut \ud83d here, not \\ud83d or 😀'), ...tool('Bash', { command: '\udc00' }, '\ud800')],
    'codex',
  );
  expect(items.slice(1).map(({ text, input }) => text ?? input.cmd)).toEqual([
    'Cut \ufffd here, not \\ud83d or 😀',
    '\ufffd',
    '\ufffd',
  ]);
});

test('a call that was running at the first conversion gets its result in the second', async () => {
  const [call, result] = tool('Bash', { command: 'make' }, 'BUILT');
  const { alex, id, run } = await converted(
    [user('Go', { uuid: 'a' }), { ...call, uuid: 'b', parentUuid: 'a' }],
    'codex',
  );
  writeSession(
    alex,
    [user('Go', { uuid: 'a' }), { ...call, uuid: 'b', parentUuid: 'a' }, { ...result, parentUuid: 'b' }],
    { id },
  );
  const again = await run();
  expect(again.status).toBe('forked');
  expect((await itemsOf(alex, 'codex', again.id)).at(-1).text).toBe('BUILT');
});

const codex = agents.find(({ name }) => name === 'codex').real;
test.skipIf(lacks('codex'))(
  'the real Codex shows the calls, and sends its model the digest',
  { timeout: 300_000 },
  async () => {
    const alex = machine();
    await codex.configure(alex);
    const { id } = writeSession(alex, [...TASK, ...filler(30)]);
    const [made] = (await alex.json(['convert', id, '--to', 'codex', '--budget', '20k'])).sessions;
    const shown = await codex.shows(alex, made.id);
    for (const text of ['STEP-25', 'EDITED.ts', 'FAILING-LINE']) expect(shown).toContain(text);
    const request = await codex.resume(alex, made.id, 'Go on');
    for (const text of [...LASTING, 'END-29.']) expect(request).toContain(text);
    expect(request).not.toContain('END-3.');
  },
);
