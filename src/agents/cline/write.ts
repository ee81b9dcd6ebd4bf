import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, Picture, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { Dialect } from '../../session/tools.ts';
import { SUMMARY_OPENING } from './read.ts';

const only = (list: unknown): unknown => (Array.isArray(list) && list.length === 1 ? list[0] : undefined);

/** Cline's tools take lists. A call that reads several files, or has several patterns, keeps its own name. */
export const dialect: Dialect = {
  continues: true,
  tools: [
    {
      tool: 'shell',
      name: 'run_commands',
      read({ commands }) {
        const lines = [commands].flat();
        return lines.every((line) => typeof line === 'string') ? { command: lines.join('\n') } : {};
      },
      lacks: ['directory', 'description'],
      write: ({ command }) => ({ commands: [command] }),
    },
    {
      tool: 'read',
      name: 'read_files',
      read({ files }) {
        const { path, start_line: first, end_line: last } = Object(only(files));
        return { path, ...(first && { offset: first }), ...(last && { limit: last - (first || 1) + 1 }) };
      },
      write({ path, offset, limit }) {
        const last = limit && { end_line: (Number(offset) || 1) + Number(limit) - 1 };
        return { files: [{ path, ...Object(offset && { start_line: offset }), ...Object(last) }] };
      },
    },
    { tool: 'edit', name: 'editor', args: { old: 'old_text', new: 'new_text' }, lacks: ['all'] },
    { tool: 'write', name: 'editor', args: { content: 'new_text' }, read: (input) => (input.insert_line ? {} : input) },
    {
      tool: 'search',
      name: 'search_codebase',
      read: ({ queries }) => ({ pattern: only(queries) }),
      lacks: ['path', 'include'],
      write: ({ pattern }) => ({ queries: [pattern] }),
    },
    { tool: 'patch', name: 'apply_patch', args: { patch: 'input' }, isOnlyRead: true },
    { tool: 'question', name: 'ask_question' },
    { tool: 'subagent', name: 'spawn_agent' },
    // Those of older tasks.
    { tool: 'shell', name: 'execute_command', read: ({ command }) => ({ command }) },
    { tool: 'read', name: 'read_file' },
    { tool: 'write', name: 'write_to_file' },
    { tool: 'search', name: 'search_files', args: { pattern: 'regex', include: 'file_pattern' } },
    { tool: 'question', name: 'ask_followup_question' },
  ],
};

export function writeConversation({ items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    if (!after) yield { type: 'session' };
    for (const item of items) yield* recordsFor(item);
  }
  return [logOf(TRANSCRIPT, records)];
}

export const textBlock = (text: string): object => ({ type: 'text', text });
const imageBlock = ({ mediaType, base64 }: Picture): object => ({ type: 'image', data: base64, mediaType });

function recordsFor(item: PortableItem): object[] {
  const ts = Math.round(item.time);
  const message = (role: string, content: object[], id = item.id): object => ({ id, role, content, ts });
  if (item.kind === 'compaction') {
    const metadata = { kind: 'compaction_summary', displayRole: 'system', userRunSpan: 1, summary: item.summary };
    const summary = { ...message('user', [textBlock(SUMMARY_OPENING + item.summary)]), metadata };
    return [{ type: 'compaction', ts, messages: [summary] }];
  }
  if (item.kind === 'image') return [message('user', [imageBlock(item)])];
  if (item.role === 'user') return [message('user', [textBlock(item.text)])];

  const calls = item.calls.map(({ id, name, input }) => ({ type: 'tool_use', id, name, input }));
  const results = item.calls.map(({ id, name, output, failed, images }, index) => {
    const content = images.length > 0 ? [textBlock(output), ...images.map(imageBlock)] : output;
    const result = { type: 'tool_result', tool_use_id: id, name, content, is_error: failed || undefined };
    return message('user', [result], uuidFrom(`${item.id}/${index}`));
  });
  return [message('assistant', item.text ? [textBlock(item.text), ...calls] : calls), ...results];
}
