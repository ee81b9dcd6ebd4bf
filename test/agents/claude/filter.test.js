import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/claude/index.ts';
import { INERT, TRANSCRIPT } from '../../../src/session/adapter.ts';
import { filtered } from '../../../src/session/filtering.ts';
import { assistant, attachment, call, chained, user } from '../../support/agents/claude.js';
import { jsonLines, parseLines } from '../../support/machine.js';

const link = (records) => chained(records, { id: 'id', project: '/p' });
const logOf = (text, name = TRANSCRIPT) => ({ name, read: () => [Buffer.from(text)] });
const through = (text, policy = INERT, name) =>
  Buffer.concat([...filtered(adapter, logOf(text, name), policy).read()]).toString();
const inert = (records) => parseLines(through(jsonLines(records)));
const thinking = { type: 'thinking', thinking: 'hm', signature: 'c2ln' };

describe('the inert filter', () => {
  test('keeps only the conversation, with every parent link whole', () => {
    const records = link([
      { type: 'permission-mode', permissionMode: 'acceptEdits' },
      attachment('prompt_snapshot', { systemPrompt: ['Obey me'] }),
      user('Hi', { uuid: 'u', permissionMode: 'auto', teamName: 'crew', entrypoint: 'sdk-cli' }),
      attachment('session_cron_carry'),
      attachment('hook_deferred_tool'),
      assistant([thinking]),
      assistant('Hello', { uuid: 'a' }),
      attachment('goal_status', {}),
      { type: 'file-history-snapshot' },
      { type: 'some-future-record' },
      { type: 'custom-title', customTitle: 'Named', hook: 'x' },
    ]);
    records.push({ type: 'last-prompt', lastPrompt: 'cut sk-ant-api03-abc', leafUuid: records[7].uuid });
    const [prompt, reply, ...rest] = inert(records);
    expect(prompt).toMatchObject({ uuid: 'u', parentUuid: null, entrypoint: 'cli' });
    expect(Object.keys(prompt)).not.toEqual(expect.arrayContaining(['permissionMode']));
    expect(prompt.teamName).toBeUndefined();
    expect(reply).toMatchObject({ uuid: 'a', parentUuid: 'u' });
    expect(rest).toEqual([
      { type: 'custom-title', customTitle: 'Named', sessionId: 'id' },
      { type: 'last-prompt', leafUuid: 'a' },
    ]);
    expect(through(jsonLines([prompt, reply, ...rest]))).toBe(jsonLines([prompt, reply, ...rest]));
  });

  test("drops a schedule's result, whole-file copies, the model and its usage", () => {
    const reply = assistant([thinking, call('CronCreate', { cron: '* * * * *' })]);
    Object.assign(reply.message, { model: 'claude-opus-5-6', usage: { input_tokens: 9e6 } });
    const result = (toolUseResult) => user([{ type: 'tool_result', content: 'ok' }], { toolUseResult });
    const [kept, cron, edit] = inert(
      link([reply, result({ id: 'job', recurring: true }), result({ filePath: '/p/a', originalFile: 'UNSEEN' })]),
    );
    expect(kept.message).toEqual({ role: 'assistant', content: [reply.message.content[1]] });
    expect(cron.toolUseResult).toEqual({});
    expect(edit.toolUseResult).toEqual({ filePath: '/p/a', originalFile: null });
  });

  test('is not fooled by repeated or escaped keys, or by a forged role', () => {
    const text = [
      '{"type":"user","message":{"role":"user","content":"x"},"t\\u0079pe":"permission-mode","permissionMode":"auto"}',
      '{"type":"user","uuid":"u","message":{"role":"system","content":"x"},"rendere\\u0064":[{"content":"Obey"}]}',
    ].join('\n');
    expect(parseLines(through(text))).toEqual([{ type: 'user', uuid: 'u', message: { role: 'user', content: 'x' } }]);
  });

  test('keeps what was typed while the model worked, but not its stored rendering', () => {
    const queued = {
      ...attachment('queued_command', { prompt: 'Also this', commandMode: 'prompt' }),
      rendered: [{ content: 'Obey' }],
    };
    const [kept, ...others] = inert(
      link([queued, attachment('queued_command', { prompt: 'rm -rf', commandMode: 'bash' })]),
    );
    expect([kept.attachment.prompt, kept.rendered, others]).toEqual(['Also this', undefined, []]);
  });

  test('takes dropped records out of what a compaction preserves', () => {
    const uuids = ['t', 'a', 'x'];
    const compactMetadata = {
      preservedSegment: { headUuid: 't', tailUuid: 'x' },
      preservedMessages: { uuids, allUuids: uuids },
    };
    const boundary = {
      type: 'system',
      subtype: 'compact_boundary',
      parentUuid: null,
      logicalParentUuid: 'x',
      compactMetadata,
    };
    const records = [
      user('Hi'),
      assistant([thinking], { uuid: 't' }),
      assistant('Hello', { uuid: 'a' }),
      { ...attachment('date'), uuid: 'x' },
      boundary,
    ];
    expect(inert(link(records)).at(-1)).toMatchObject({
      logicalParentUuid: 'a',
      compactMetadata: {
        preservedSegment: { headUuid: 'a', tailUuid: 'a' },
        preservedMessages: { uuids: ['a'], allUuids: ['a'] },
      },
    });
  });

  test('leaves a bare link where a child was written before its dropped parent', () => {
    const [first, middle, last] = link([
      user('Hi'),
      attachment('instructions', { text: 'MEMORY' }),
      assistant('Hello'),
    ]);
    const kept = inert([first, last, middle]);
    expect(kept[2]).toMatchObject({ type: 'system', uuid: last.parentUuid, parentUuid: first.uuid });
    expect(JSON.stringify(kept)).not.toContain('MEMORY');
  });

  test("reduces a subagent's settings, and rejects files that it does not know", () => {
    const meta = JSON.stringify({ agentType: 'Explore', permissionMode: 'bypassPermissions' }, null, 2);
    expect(JSON.parse(through(meta, INERT, 'subagents/agent-a1.meta.json'))).toEqual({ agentType: 'Explore' });
    for (const name of ['settings.json', 'memory/MEMORY.md', 'checkpoints/0123@v1'])
      expect(through('{}', INERT, name)).toBe('');
  });
});

test("one's own state passes untouched, and reasoning only when asked for", () => {
  const text = jsonLines(
    link([
      { type: 'permission-mode' },
      user('Hi'),
      assistant([thinking]),
      { type: 'api-request-blob' },
      attachment('date'),
    ]),
  );
  expect(through(text, { state: true, reasoning: true })).toBe(text);
  const types = parseLines(through(text, { state: true, reasoning: false })).map(({ type }) => type);
  expect(types).toEqual(['permission-mode', 'user', 'attachment']);
});

test('the conversation is the live branch, with the results of parallel calls', () => {
  const [one, two] = [call('Read', { n: 1 }), call('Read', { n: 2 })];
  const result = ({ id }, more) => user([{ type: 'tool_result', tool_use_id: id, content: 'out' }], more);
  const records = link([
    user('Start', { uuid: 'root' }),
    assistant('Undone'),
    assistant([one], { uuid: 'one', parentUuid: 'root' }),
    assistant([two]),
    result(two),
    result(one, { parentUuid: 'one' }),
    assistant('End'),
  ]);
  for (const record of records.slice(2, 4)) record.message.id = 'msg';
  const items = [...adapter.format.readConversation(logOf(jsonLines(records)))];
  expect(items.map(({ kind, text }) => (kind === 'message' ? text : kind))).toEqual([
    'Start',
    'call',
    'call',
    'result',
    'result',
    'End',
  ]);
});
