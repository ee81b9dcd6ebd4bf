import type { Json } from '../../jsonl/json.ts';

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
