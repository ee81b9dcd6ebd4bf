import type { Json } from '../../jsonl/json.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { countedApart, keepsReasoning, keepsSignature, leaveOut } from '../../session/counts.ts';
import { keysByKind, words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { subagentOf } from './layout.ts';

export const blocksOf = (message: Json): Json[] => message.get('content')?.items() ?? [];

const resultIn = (message: Json): Json | undefined =>
  blocksOf(message).find((block) => block.text('type') === 'tool_result');

export const isSummary = (message: Json): boolean => message.get('metadata')?.text('kind') === 'compaction_summary';

/** What hooks add, and Cline's reminders and notices. */
export function isInjected(message: Json): boolean {
  const metadata = message.get('metadata');
  if (!metadata || isSummary(message)) return false;
  const isNotice = message.text('role') === 'user' && /_(reminder|notice)$/.test(metadata.text('kind') ?? '');
  return isNotice || metadata.value('displayOnly') === true || metadata.text('displayRole') === 'system';
}

/** A message that was typed in mid-turn spans no run of its own. */
export const isPrompt = (message: Json): boolean =>
  message.text('role') === 'user' &&
  !resultIn(message) &&
  !isSummary(message) &&
  !isInjected(message) &&
  message.get('metadata')?.value('userRunSpan') !== 0;

/**
 * Cline gives a result a new id when it regroups them, so one goes by its call. A compaction has no name, since the
 * next one takes its place.
 */
export function nameOf(record: Json): string | undefined {
  const call = resultIn(record)?.text('tool_use_id');
  return call ? `result ${call}` : record.text('role') && record.text('id');
}

/** A prompt without the tags that Cline puts around it. */
export const typedIn = (text: string): string =>
  text
    .replace(/^\s*<user_(input|command)\b[^>]*>|<\/user_(input|command)>\s*$/g, '')
    .replace(/^\s*<mode_notice>[^<]*<\/mode_notice>\s*/, '');

// What counts as the conversation in Cline 3.0.76. Whatever is not named here is left out.

const HEADER_KEYS = words('type');
const STORED_HEADER_KEYS = words('type provider model');
const COMPACTION_KEYS = words('type ts messages');
const MESSAGE_KEYS = words('id role content ts metadata');
const METADATA_KEYS = words('kind displayRole userRunSpan summary');
export const BLOCK_KEYS = keysByKind('type', {
  text: 'text',
  image: 'data mediaType',
  file: 'path content',
  tool_use: 'id call_id name input signature',
  tool_result: 'tool_use_id name content is_error',
});

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    const isSubagent = subagentOf(name) !== undefined;
    if (name !== TRANSCRIPT && !(isSubagent && context.state))
      return leaveOut(context, isSubagent ? 'subagent logs' : 'other files');
    return (record) => {
      if (!record.get('role')) return keepOwnRecord(record, context);
      if (!record.text('id')) return leaveOut(context, 'damaged lines');
      if (!keepMessage(record, context)) return false;
      if (!isSubagent && isPrompt(record)) context.kept.add('turns');
      return true;
    };
  };
}

function keepOwnRecord(record: Json, context: FilterContext): boolean {
  switch (record.text('type')) {
    case 'session':
      record.keepKeys(context.state ? STORED_HEADER_KEYS : HEADER_KEYS);
      return true;
    case 'compaction': {
      record.keepKeys(COMPACTION_KEYS);
      // It repeats messages that are counted where they stand, but may be the only one to hold some reasoning.
      const apart = countedApart(context);
      const kept = record.get('messages')?.keepItems((message) => keepMessage(message, apart));
      if (apart.kept.of('reasoning') > 0 && context.kept.of('reasoning') === 0) keepsReasoning(context);
      return Boolean(kept);
    }
    default:
      return leaveOut(context, 'unknown records');
  }
}

function keepMessage(message: Json, context: FilterContext): boolean {
  const content = message.get('content');
  if (!/^(user|assistant)$/.test(message.text('role') ?? '') || !(content?.isArray || content?.isString))
    return leaveOut(context, 'damaged lines');
  if (holdsNote(content)) return false;
  if (!context.state) {
    if (isInjected(message)) return leaveOut(context, 'injected messages');
    message.keepKeys(MESSAGE_KEYS);
    message.get('metadata')?.keepKeys(METADATA_KEYS);
  }
  return content.isString || content.keepItems((block) => keepBlock(block, context)) > 0;
}

function keepBlock(block: Json, context: FilterContext): boolean {
  const type = block.text('type') ?? '';
  if (type === 'thinking' || type === 'redacted_thinking') return keepsReasoning(context);
  if (block.get('signature') && !keepsSignature(context)) block.delete('signature');
  if (!keepImages(block, context)) return false;
  const keys = BLOCK_KEYS.get(type);
  if (context.state) return true;
  if (!keys) return leaveOut(context, 'attachments');
  block.keepKeys(keys);
  return true;
}

/** Cline would fetch an image that is only an address, also inside a result. Base64 has no colon. */
function keepImages(block: Json, context: FilterContext): boolean {
  if (block.text('type') !== 'image') {
    const parts = partsOf(block);
    if (parts?.isArray) parts.keepItems((part) => keepImages(part, context));
    return true;
  }
  if (block.text('data')?.includes(':') !== false) return leaveOut(context, 'links to attachments');
  context.kept.add('images');
  return true;
}

const partsOf = (block: Json): Json | undefined => block.get('content') ?? block.get('result');

/** The block if it is an image, or else those in its content. A tool nests them in its results. */
export function imagesIn(block: Json): Json[] {
  if (block.text('type') === 'image') return block.get('data')?.isString ? [block] : [];
  return (partsOf(block)?.items() ?? []).flatMap(imagesIn);
}
