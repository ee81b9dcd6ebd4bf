import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import type { Conversation, Picture, PortableItem, Reply } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { type Dialect, eachOf, plainTodos } from '../../session/tools.ts';
import { MAIN } from './layout.ts';
import { COMPACTION, LOOP_EVENT, MESSAGE } from './records.ts';

export const dialect: Dialect = {
  window: 256_000,
  continues: true,
  tools: [
    { tool: 'shell', name: 'Bash', args: { directory: 'cwd' } },
    { tool: 'read', name: 'Read', args: { offset: 'line_offset', limit: 'n_lines' } },
    { tool: 'write', name: 'Write', read: (input) => (input.mode === 'append' ? {} : input) },
    { tool: 'edit', name: 'Edit', args: { old: 'old_string', new: 'new_string', all: 'replace_all' } },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    {
      tool: 'todo',
      name: 'TodoList',
      read: ({ todos }) => ({
        todos: eachOf(todos, ({ title, status }) => ({
          content: title,
          status: status === 'done' ? 'completed' : status,
        })),
      }),
      write: ({ todos }) => ({
        todos: plainTodos(todos).map(({ content, status }) => ({
          title: content,
          status: status === 'completed' ? 'done' : status,
        })),
      }),
    },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
  ],
};

export function writeConversation({ items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let needsHeader = !after;
    for (const item of items) {
      const time = Math.floor(item.time);
      if (needsHeader) yield { type: 'metadata', protocol_version: '1.5', created_at: time };
      needsHeader = false;
      for (const record of recordsOf(item)) yield { ...record, agentId: MAIN, time };
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

export const textPart = (text: string): object => ({ type: 'text', text });
const imagePart = ({ mediaType, base64 }: Picture): object => ({
  type: 'image_url',
  imageUrl: { url: toDataUrl(mediaType, base64) },
});

export const userMessage = (id: string, part: object, origin: object = { kind: 'user' }): object => ({
  type: MESSAGE,
  message: { role: 'user', content: [part], toolCalls: [], id, origin },
});

function recordsOf(item: PortableItem): object[] {
  const { id } = item;
  // In this form the summary replaces that many messages, and nothing is kept beside it.
  if (item.kind === 'compaction')
    return [{ type: COMPACTION, id, summary: item.summary, compactedCount: 1e9, legacyTail: true }];
  if (item.kind === 'image') return [userMessage(id, imagePart(item))];
  if (item.role === 'user') return [userMessage(id, textPart(item.text))];
  return stepOf(item).map((event) => ({ type: LOOP_EVENT, event }));
}

function stepOf({ id: stepUuid, text, calls }: Reply): object[] {
  const uuid = (part: string | number): string => uuidFrom(`${stepUuid}/${part}`);
  return [
    { type: 'step.begin', uuid: stepUuid },
    ...(text ? [{ type: 'content.part', uuid: uuid('text'), stepUuid, part: textPart(text) }] : []),
    ...calls.map(({ id, name, input }, index) => ({
      type: 'tool.call',
      uuid: uuid(index),
      stepUuid,
      toolCallId: id,
      name,
      args: input,
    })),
    ...calls.map(({ id, output, images, failed }, index) => ({
      type: 'tool.result',
      parentUuid: uuid(index),
      toolCallId: id,
      result: { output: images.length > 0 ? [textPart(output), ...images.map(imagePart)] : output, isError: failed },
    })),
    { type: 'step.end', uuid: stepUuid, finishReason: calls.length > 0 ? 'tool_use' : 'end_turn' },
  ];
}
