import type { Json } from '../../jsonl/json.ts';

/** Claude Code stores its own notices as user messages that open with one of these tags. */
const NOTICE = /^"<(command-|local-command-|task-notification|system-reminder|bash-)/;

/** Whether a record is something that the person typed. */
export function isPrompt(record: Json): boolean {
  if (record.text('type') !== 'user') return false;
  const content = record.get('message')?.get('content');
  const blocks = content?.items() ?? [];
  if (!content || blocks.some((block) => block.text('type') === 'tool_result')) return false;
  if (record.value('isMeta') || record.value('isCompactSummary')) return false;
  const text = content.isString ? content : blocks.at(-1)?.get('text');
  return !NOTICE.test(text?.raw.toString('latin1', 0, 32) ?? '');
}
