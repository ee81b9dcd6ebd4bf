import { expect, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { Tally } from '../../src/base/collections.ts';
import { jsonLines } from '../support/machine.js';

// A turn, a second one that is given up, and a third that takes its place.
const TREE = [
  ['a', null, 'user', 'Hello'],
  ['b', 'a', 'assistant', 'Hi'],
  ['c', 'b', 'user', 'Left'],
  ['d', 'c', 'assistant', 'Went left'],
  ['e', 'b', 'user', 'Right'],
];

const LOGS = {
  claude: TREE.map(([uuid, parentUuid, type, content]) => ({ uuid, parentUuid, type, message: { content } })),
  qwen: TREE.map(([uuid, parentUuid, type, text]) => ({ uuid, parentUuid, type, message: { parts: [{ text }] } })),
  pi: TREE.map(([id, parentId, role, text]) => {
    return { type: 'message', id, parentId, message: { role, content: [{ type: 'text', text }] } };
  }).toSpliced(0, 0, { type: 'session', version: 3 }),
  workbuddy: TREE.map(([id, parentId, role, text]) => {
    const type = role === 'user' ? 'input_text' : 'output_text';
    return { type: 'message', id, parentId, role, content: [{ type, text }] };
  }),
  gemini: TREE.map(([id, , role, text]) => ({
    id,
    type: role === 'user' ? role : 'gemini',
    content: [{ text }],
  })).toSpliced(4, 0, { $patch: { removeIds: ['c', 'd'] } }),
  opencode: TREE.flatMap(([id, , role, text]) =>
    /left/i.test(text)
      ? { type: 'undone' }
      : [
          { type: 'message', id, data: { role } },
          { type: 'part', message_id: id, data: { type: 'text', text } },
        ],
  ),
};

test.each(Object.keys(LOGS))('what was rewound in %s is left out and counted', async (agent) => {
  const [adapter, leftOut] = [await loadAdapter(agent), new Tally()];
  const log = { name: 'transcript.jsonl', read: () => [Buffer.from(jsonLines(LOGS[agent]))] };
  expect([...adapter.format.readConversation(log, leftOut)].map(({ text }) => text)).toEqual(['Hello', 'Hi', 'Right']);
  expect(leftOut.toJSON()).toEqual(agent === 'opencode' ? { 'undone messages': 2 } : { 'rewound turns': 1 });
});
