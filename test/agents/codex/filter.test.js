import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { filterRecords } from '../../../src/jsonl/records.ts';
import { filterContext } from '../../../src/session/filtering.ts';
import { markers } from '../../support/codex/handover.js';
import { event, item, message, numbered, shown, spawnedBy, turn } from '../../support/codex/rollouts.js';
import { PNG, parseLines } from '../../support/machine.js';

const [INERT, STATE, WHOLE] = [
  [false, false],
  [true, false],
  [true, true],
].map(([state, reasoning]) => ({ state, reasoning }));
const header = (more) => ({
  type: 'session_meta',
  payload: { id: 'x', cwd: '/p', source: 'exec', history_mode: 'paginated', ...more },
});

/** Also checks that a second pass changes nothing. */
function filter(text, policy = INERT, name = 'transcript.jsonl') {
  const context = filterContext(policy);
  const once = filterRecords(Buffer.from(text), adapter.format.filter(context)(name));
  expect(filterRecords(once, adapter.format.filter(filterContext(policy))(name)).toString()).toBe(once.toString());
  return {
    text: once.toString(),
    records: parseLines(once.toString()),
    kept: context.kept.toJSON(),
    leftOut: context.leftOut.toJSON(),
  };
}

const context = message('user', ['STATE-1', 'STATE-2'], ['agents_md.instructions', 'some_later.kind']);
const stateful = numbered(
  [
    header({
      base_instructions: { text: 'STATE-3' },
      dynamic_tools: [{ name: 'STATE-4' }],
      runtime_workspace_roots: ['/STATE-5'],
      account_scoped: true,
      creator_user_id: 'ACCOUNT',
    }),
    item(message('developer', 'STATE-6')),
    item(message('system', 'STATE-7')),
    item(context),
    item(message('user', ['<environment_context>STATE-8', '<user_instructions>STATE-9'])),
    item({ type: 'additional_tools', role: 'developer', tools: ['STATE-10'] }),
    item({ type: 'tool_search_output', tools: ['STATE-11'] }),
    item({ type: 'ghost_snapshot', ghost_commit: 'STATE-12' }),
    { type: 'world_state', payload: { state: 'STATE-13' } },
    { type: 'a_later_record', payload: { grants: 'STATE-14' } },
    event('thread_settings_applied', { thread_settings: { approval_policy: 'STATE-15' } }),
    event('token_count', { rate_limits: 'STATE-16' }),
    shown('t', 'HookPrompt', { text: 'STATE-17' }),
    shown('t', 'FileChange', { changes: { '/p/é.env': { type: 'delete', content: 'STATE-18' } } }),
    ...turn(['PROMPT', 'REPLY']),
    item(message('assistant', 'STATE-19'), { metadata: { compaction_output: true } }),
    {
      type: 'compacted',
      payload: {
        message: 'SUMMARY',
        replacement_history: [
          message('developer', 'STATE-20'),
          context,
          message('user', 'SUMMARY', ['compaction.summary']),
        ],
        resume_metadata: { dynamic_tools: 'STATE-21' },
      },
    },
  ],
  7,
);

test('an inert rollout holds only the conversation, numbered from 0, as one that the picker shows', () => {
  const { text, records, kept, leftOut } = filter(stateful);
  expect(markers(text)).toEqual(['PROMPT', 'REPLY', 'SUMMARY']);
  expect(text).not.toMatch(/turn_context|msg_|metadata"/);
  expect(records[0].payload).toEqual({ id: 'x', cwd: '/p', source: 'cli', history_mode: 'paginated' });
  expect(records.map(({ ordinal }) => ordinal)).toEqual(records.map((_, index) => index));
  expect(kept).toEqual({ turns: 1 });
  expect(leftOut).toMatchObject({ 'system prompts': 1, 'permission records': 2, 'whole-file copies': 1 });
});

test('its owner gets all the state back, but no account id', () => {
  const { text } = filter(stateful, WHOLE);
  expect(markers(text).sort()).toEqual(
    markers(stateful)
      .filter((word) => word !== 'ACCOUNT')
      .sort(),
  );
  expect(filter(text).text).toBe(filter(stateful).text);
});

test('what a person typed stays, even if it looks like context or shares a message with some', () => {
  const mixed = message(
    'user',
    ['CONTEXT', '<environment_context>TYPED'],
    ['environments.environment_context', 'user.text'],
  );
  const notice = message('user', '<user_shell_command>NOTICE');
  const { text, kept } = filter(numbered([header(), item(mixed), item(notice)], 0));
  expect([markers(text), kept]).toEqual([['TYPED', 'NOTICE'], { turns: 1 }]);
});

const reasoning = { type: 'reasoning', id: 'rs_1', encrypted_content: 'SEALED-1' };
const sealed = numbered(
  [
    header(),
    item(reasoning),
    item({
      type: 'function_call',
      id: 'fc_1',
      call_id: 'call_1',
      name: 'x',
      arguments: '{}',
      encrypted_function_args: ['SEALED-2'],
    }),
    item({
      type: 'function_call_output',
      call_id: 'call_1',
      output: [{ type: 'input_image', image_url: `data:image/png;base64,${PNG}` }],
    }),
    item({
      type: 'agent_message',
      content: [
        { type: 'input_text', text: 'PLAIN' },
        { type: 'encrypted_content', encrypted_content: 'SEALED-3' },
      ],
    }),
    {
      type: 'compacted',
      payload: { message: '', replacement_history: [{ type: 'compaction', encrypted_content: 'SEALED-4' }] },
    },
    {
      type: 'compacted',
      payload: { replacement_history: [reasoning, message('user', 'AGAIN')], replacement_history_metadata: [1, 2] },
    },
  ],
  0,
);

test.each([INERT, STATE])(
  'encrypted content goes with every item id, and calls keep theirs (state: $state)',
  (policy) => {
    const { text, records, kept, leftOut } = filter(sealed, policy);
    expect([...new Set(markers(text))]).toEqual(['PLAIN', 'AGAIN']);
    expect(records.at(-2).payload.replacement_history).toMatchObject([
      { content: [{ text: expect.stringMatching(/^\[Digest.*PLAIN/s) }] },
    ]);
    expect(text).not.toMatch(/"(fc|rs|msg)_/);
    expect(text.match(/call_1/g)).toHaveLength(2);
    expect(records.at(-1).payload.replacement_history_metadata).toEqual(policy.state ? [2] : undefined);
    expect([kept, leftOut]).toEqual([{ images: 1 }, { 'reasoning blocks': 3, 'encrypted summaries': 1 }]);
  },
);

test('where reasoning may travel, it is counted and unchanged', () => {
  expect(filter(sealed, WHOLE)).toMatchObject({ text: sealed, kept: { reasoning: 5 } });
});

test('a subagent keeps its ordinals and its parent, but not its role or a second header', () => {
  const own = header({ ...spawnedBy('parent'), subagent_history_start_ordinal: 4 });
  const records = [own, header(), item(context), item(message('user', 'INHERITED')), item(message('assistant', 'OWN'))];
  const result = filter(numbered(records, 0), INERT, `subagents/${crypto.randomUUID()}.jsonl`);
  expect(result.records.map(({ ordinal }) => ordinal)).toEqual([0, 3, 4]);
  expect(result.records[0].payload.source).toEqual({
    subagent: { thread_spawn: { parent_thread_id: 'parent', depth: 1 } },
  });
});

test('only rollouts and the name are files of a session', () => {
  const decide = adapter.format.filter(filterContext(WHOLE));
  for (const name of ['auth.json', 'config.toml', 'state_5.sqlite', 'subagents/x.jsonl'])
    expect(decide(name)).toBe(false);
});
