import type { Tally } from '../../base/collections.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { type Format, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { callIn, inputOf, textBlock, textOf } from '../../session/content.ts';
import type { Conversation, Item, Picture, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { isNote } from '../../session/note.ts';
import type { Dialect } from '../../session/tools.ts';
import { BLOCK_KEYS, blocksOf, filterSession, imagesIn, isInjected, isSummary, nameOf, typedIn } from './filter.ts';

const SUMMARY_OPENING = 'Context summary:\n\n';
const SHORTENED = '[Cline shortened the conversation here.]';

/** Cline cuts rewound turns from the document, so all of it is live. */
function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const read = (record: Json): Item[] =>
    record.text('type') === 'compaction' ? [compaction(record)] : itemsOf(record);
  return readItems(log, read, leftOut);
}

const stampOf = (record: Json): { time?: number; record?: string } => ({
  time: Number(record.value('ts')) || undefined,
  record: record.text('id'),
});

const summaryIn = (message: Json): string => textOf(message.get('content')).replace(SUMMARY_OPENING, '');

function compaction(record: Json): Item {
  const messages = record.get('messages')?.items() ?? [];
  const summaries = messages.filter(isSummary);
  return {
    kind: 'compaction',
    summary: summaries.map(summaryIn).join('\n\n') || SHORTENED,
    kept: messages.flatMap((message) => (isSummary(message) ? [] : itemsOf(message))),
    time: stampOf(record).time,
    record: summaries[0]?.text('id'),
  };
}

function itemsOf(message: Json): Item[] {
  const role = message.text('role');
  if (role !== 'user' && role !== 'assistant') return [];
  const stamp = stampOf(message);
  const content = message.get('content');
  if (isSummary(message)) return [{ kind: 'compaction', summary: summaryIn(message), kept: [], ...stamp }];
  if (isInjected(message)) return [{ kind: 'note', label: 'context', text: textOf(content), ...stamp }];
  const items = content?.isString
    ? said(role, textOf(content))
    : blocksOf(message).flatMap((block) => blockItems(block, role));
  return items.map((item) => ({ ...item, ...stamp }));
}

function said(role: 'user' | 'assistant', text: string): Item[] {
  if (isNote(text)) return [{ kind: 'note', label: 'context', text }];
  return text ? [{ kind: 'message', role, text: role === 'user' ? typedIn(text) : text }] : [];
}

function blockItems(block: Json, role: 'user' | 'assistant'): Item[] {
  const text = (key: string): string => block.text(key) ?? '';
  const images = (role: 'user' | 'tool'): Item[] =>
    imagesIn(block).map((image) => ({
      kind: 'image',
      role,
      mediaType: image.text('mediaType') ?? 'image/png',
      base64: image.text('data') ?? '',
    }));
  switch (block.text('type')) {
    case 'text':
      return said(role, text('text'));
    case 'thinking':
      return [{ kind: 'reasoning', text: text('thinking') }];
    case 'image':
      return images('user');
    case 'file':
      return [{ kind: 'note', label: 'file', text: `${text('path')}\n${text('content')}` }];
    case 'tool_use':
      return [callIn(block, 'id', 'name', 'input')];
    case 'tool_result':
      return [resultOf(block), ...images('tool')];
    default:
      return [];
  }
}

/** Cline's own tools give a list of outcomes, or one as JSON text. */
function resultOf(block: Json): Item {
  const content = block.value('content');
  const parsed = typeof content === 'string' && content.startsWith('{"query":') ? inputOf(content) : content;
  const parts = [parsed].flat();
  const failed = block.value('is_error') === true || parts.some((part) => isSettings(part) && part.success === false);
  return { kind: 'result', id: block.text('tool_use_id') ?? '', text: outputOf(parts), failed };
}

function outputOf(part: unknown): string {
  if (Array.isArray(part)) return part.map(outputOf).filter(Boolean).join('\n');
  if (!isSettings(part)) return String(part ?? '');
  if (part.type === 'image') return '';
  if (part.type === 'text') return outputOf(part.text);
  return 'query' in part ? outputOf([part.result, part.error]) : JSON.stringify(part);
}

const only = (list: unknown): unknown => (Array.isArray(list) && list.length === 1 ? list[0] : undefined);

/** Cline's tools take lists. A call that reads several files, or has several patterns, keeps its own name. */
const dialect: Dialect = {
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

function writeConversation({ items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    if (!after) yield { type: 'session' };
    for (const item of items) yield* recordsFor(item);
  }
  return [logOf(TRANSCRIPT, records)];
}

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

const known = new Set([...BLOCK_KEYS.keys(), 'thinking', 'redacted_thinking', 'media']);

export const format: Format = {
  // Which model answered, and at what cost.
  harmlessState: /^(record|compaction\.messages)\.(metrics|modelInfo)$/,
  // Every record is a message, so what a later version can add is a kind of block.
  vocabulary: {
    known,
    kindOf: (record) =>
      blocksOf(record)
        .map((block) => block.text('type'))
        .find((type) => type && !known.has(type)),
  },
  filter: filterSession,
  identify: () => nameOf,
  readConversation,
  writeConversation,
  dialect,
  cut: {
    isHeader: (record) => record.text('type') === 'session',
    isSummary: (record) => record.text('type') === 'compaction' || isSummary(record),
  },
  writeNote: (_log, { text, id, time }) => [
    { id, role: 'user', content: [textBlock(text)], ts: Math.round(time), metadata: { userRunSpan: 0 } },
  ],
  mcpTools: /"name":"(?!mcp__)([\w-]+?)__[\w-]+"/g,
};
