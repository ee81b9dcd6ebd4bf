import type { Json } from '../../jsonl/json.ts';
import type { Links } from '../../session/chain.ts';

/** A reply and its tool calls are several records with one id and one parent. */
export const LINKS: Links = { id: 'id', parent: 'parentId' };

export const RESULTS = new Set(['function_call_result', 'function_call_output']);
export const CONVERSATION = new Set(['message', 'function_call', ...RESULTS]);

/** The member that holds the title, by the type of record, best first. */
export const TITLE_KEYS = new Map([
  ['custom-title', 'customTitle'],
  ['ai-title', 'aiTitle'],
  ['summary', 'summary'],
]);

export function isConversation(record: Json): boolean {
  return CONVERSATION.has(record.text('type') ?? '');
}

export function textOf(content: Json | undefined): string {
  const parts = content?.isArray ? content.items().flatMap((block) => block.text('text') ?? []) : [];
  return content?.string() ?? content?.text('text') ?? parts.join('\n');
}

/** The desktop app wraps a prompt in context of its own, and the engine puts reminders before it. */
export function typedText(record: Json): string {
  const text = textOf(record.get('content'));
  const start = text.lastIndexOf('<user_query>');
  const end = text.lastIndexOf('</user_query>');
  if (start >= 0 && end > start) return text.slice(start + '<user_query>'.length, end).trim();
  return text.replace(/^(?:<system-reminder\b.*?<\/system-reminder>\s*)+/s, '');
}

/** The engine starts the model's context at any user text that holds one of these, whatever its flags. */
export const SUMMARY_MARK = /<(?=cb_summary\b|conversation_history_summary\b)|data-role=(?=["']compact-summary["'])/i;

export type Part = 'prompt' | 'reply' | 'summary' | 'notice';

/** What a `message` record is to the conversation. */
export function partOf(record: Json): Part {
  const [role, data] = [record.text('role'), record.get('providerData')];
  const text = (): string => textOf(record.get('content'));
  if (data?.value('isCompacted') === true || data?.value('isSummary') === true) return 'summary';
  if (data?.text('agent') === 'compact')
    return role === 'assistant' && SUMMARY_MARK.test(text()) ? 'summary' : 'notice';
  if (role === 'assistant') return 'reply';
  if (role !== 'user' || data?.value('isCompactInternal') || data?.value('isMeta') || data?.value('skipRun')) {
    return 'notice';
  }
  return SUMMARY_MARK.test(text()) ? 'summary' : 'prompt';
}

export function isPrompt(record: Json): boolean {
  return record.text('type') === 'message' && record.text('role') === 'user' && partOf(record) === 'prompt';
}

/** `/clear` leaves this, and the model sees nothing before it. */
export function isSeparator(record: Json): boolean {
  if (record.text('role') !== 'system') return false;
  const isFlagged = record.get('providerData')?.value('isSessionSeparator') === true;
  return isFlagged || /^(session-separator|clear)-/.test(record.text('id') ?? '');
}
