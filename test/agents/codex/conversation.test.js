import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { filtered } from '../../../src/session/filtering.ts';
import { item, message, numbered, shown, turn } from '../../support/codex/rollouts.js';
import { PNG } from '../../support/machine.js';

const log = (records) => ({
  name: 'transcript.jsonl',
  read: () => [
    Buffer.from(numbered([{ type: 'session_meta', payload: { history_mode: 'paginated' } }, ...records], 0)),
  ],
});
const read = (file) => [...adapter.format.readConversation(file)].map(({ time, record, ...rest }) => rest);
const said = (role, text) => ({ kind: 'message', role, text });
const image = { kind: 'image', role: 'user', mediaType: 'image/png', base64: PNG };

test('reads messages, reasoning, calls and their outcomes once each, filtered or not', () => {
  const child = crypto.randomUUID();
  const between = [
    shown('t', 'Reasoning', { summary_text: ['Hm'] }),
    item({ type: 'reasoning', summary: [{ text: 'Hm' }], encrypted_content: 'x' }),
    item({ type: 'function_call', name: 'exec_command', call_id: 'a', arguments: '{"cmd":"false"}' }),
    item({ type: 'function_call_output', call_id: 'a', output: 'Process exited with code 1' }),
    item({ type: 'custom_tool_call', name: 'apply_patch', call_id: 'b', input: 'patch' }),
    shown('t', 'FileChange', { id: 'b', status: 'completed', changes: { '/p/a': { type: 'add', content: 'one\n' } } }),
    item({ type: 'custom_tool_call_output', call_id: 'b', output: [{ type: 'input_text', text: 'Done' }] }),
    item({ type: 'function_call', name: 'spawn_agent', call_id: 'c', arguments: 'not JSON' }),
    shown('t', 'CollabAgentToolCall', { id: 'c', receiver_thread_ids: [child] }),
    item({ type: 'function_call_output', call_id: 'c', output: '{}' }),
  ];
  const file = log(turn(['Q', 'A'], { between }));
  for (const each of [file, filtered(adapter, file)]) {
    expect(read(each)).toEqual([
      said('user', 'Q'),
      { kind: 'reasoning', text: 'Hm' },
      { kind: 'call', id: 'a', name: 'exec_command', input: { cmd: 'false' } },
      { kind: 'result', id: 'a', text: 'Process exited with code 1', failed: true },
      { kind: 'call', id: 'b', name: 'apply_patch', input: 'patch' },
      { kind: 'result', id: 'b', text: 'Done', failed: false, diff: '--- /p/a\n+++ /p/a\n+one' },
      { kind: 'call', id: 'c', name: 'spawn_agent', input: 'not JSON' },
      { kind: 'result', id: 'c', text: '{}', failed: false, subagent: `subagents/${child}.jsonl` },
      said('assistant', 'A'),
    ]);
  }
});

test('injected context is a note, and the tags around an image are nothing', () => {
  const prompt = message('user', ['<image name=[Image #1]>', '</image>', 'Look']);
  prompt.content.splice(1, 0, { type: 'input_image', image_url: `data:image/png;base64,${PNG}` });
  expect(read(log([item(message('user', '<environment_context>')), item(prompt)]))).toEqual([
    { kind: 'note', label: 'context', text: '<environment_context>' },
    image,
    said('user', 'Look'),
  ]);
});

test('a readable summary is a boundary with the prompts that it keeps, and an encrypted one is not', () => {
  const compacted = (text, replacement_history) => ({
    type: 'compacted',
    payload: { message: text, replacement_history },
  });
  const plain = compacted('Sum', [message('user', 'Q'), message('developer', 'Rules'), message('user', 'Sum')]);
  expect(read(log([plain, compacted('', [{ type: 'compaction', encrypted_content: 'x' }])]))).toEqual([
    { kind: 'compaction', summary: 'Sum', kept: [said('user', 'Q')] },
    { kind: 'note', label: 'encrypted summary', text: '' },
  ]);
});

test('what is written reads back the same through the filter', () => {
  const items = [
    said('user', '<environment_context> is a tag'),
    image,
    said('user', 'And more'),
    said('assistant', 'One'),
    said('assistant', 'Two'),
    { kind: 'compaction', summary: 'Sum' },
    image,
    said('user', 'Last'),
  ];
  const conversation = {
    id: crypto.randomUUID(),
    title: 'T',
    project: '/p',
    items: items.map((each, at) => ({
      ...each,
      ...(each.role === 'assistant' && { calls: [] }),
      id: crypto.randomUUID(),
      time: 1000 + at,
    })),
  };
  expect(read(filtered(adapter, adapter.format.writeConversation(conversation)[0]))).toMatchObject(items);
});

test("a review's request and findings are read once, whether or not a reply repeats them", () => {
  const results = '<results>\n  Unsafe.\n- Check the index\n  </results>';
  const review = [
    shown('t', 'EnteredReviewMode', { user_facing_hint: 'the parser' }),
    item(message('user', `<user_action>\n  <action>review</action>\n  ${results}\n</user_action>\n`)),
  ];
  for (const records of [review, [...review, item(message('assistant', 'Unsafe.\n\n- Check the index'))]])
    expect(read(filtered(adapter, log(records)))).toMatchObject([
      { typed: '/review the parser' },
      said('assistant', 'Unsafe.\n- Check the index'),
    ]);
});
