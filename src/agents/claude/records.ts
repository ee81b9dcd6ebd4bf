import type { Json } from '../../jsonl/json.ts';

/** Claude Code stores its own notices as user messages, or blocks of one, that open with one of these tags. */
const NOTICE = /^"<(command-|local-command-|task-notification|system-reminder|bash-)/;
/** Words can follow a reminder in the same block. */
const REMINDERS = /^(\s*<system-reminder>[\s\S]*?<\/system-reminder>)+\s*/;

/** What the person typed of a text in a user message. Empty if it is all Claude Code's. */
export function typedIn(text: Json): string {
  const notice = NOTICE.exec(text.raw.toString('latin1', 0, 32))?.[1];
  if (notice && notice !== 'system-reminder') return '';
  const whole = text.string() ?? '';
  return notice ? whole.slice(REMINDERS.exec(whole)?.[0].length ?? whole.length) : whole;
}

/** Whether a record is something that the person typed. */
export function isPrompt(record: Json): boolean {
  if (record.text('type') !== 'user') return false;
  const content = record.get('message')?.get('content');
  const blocks = content?.items() ?? [];
  if (!content || blocks.some((block) => block.text('type') === 'tool_result')) return false;
  if (record.value('isMeta') || record.value('isCompactSummary')) return false;
  const texts = content.isString ? [content] : blocks.flatMap((block) => block.get('text') ?? []);
  const isTyped = (text: Json): boolean => !NOTICE.test(text.raw.toString('latin1', 0, 32)) || typedIn(text) !== '';
  return texts.length < blocks.length || texts.some(isTyped);
}
