import { isSettings } from '../../base/settings/documents.ts';
import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { inputOf, textOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { isNote } from '../../session/note.ts';
import { blocksOf, imagesIn, isInjected, isSummary, typedIn } from './filter.ts';

export const SUMMARY_OPENING = 'Context summary:\n\n';
const SHORTENED = '[Cline shortened the conversation here.]';

/** Cline cuts rewound turns from the document, so all of it is live. */
export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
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
      return [{ kind: 'call', id: text('id'), name: text('name'), input: block.value('input') }];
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
