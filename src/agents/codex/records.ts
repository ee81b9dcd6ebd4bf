import type { Json } from '../../jsonl/json.ts';
import { DIGEST_HEADING } from '../../session/digest.ts';
import { convertedIdIn } from '../../session/ids.ts';

export const LABELS = 'internal_chat_message_metadata_passthrough';

/**
 * Codex stores much besides prompts as user messages. A `notice` tells the model what happened in the conversation;
 * `context` tells it about the machine, and Codex says that afresh on another.
 */
export type PartKind = 'typed' | 'notice' | 'context';

const NOTICE_LABEL =
  /^(compaction\.summary|generic\.turn_aborted|multi_agent\.subagent_notification|shell\.user_command)$/;
const NOTICE_TEXT = /^"<(turn_aborted|subagent_notification|user_shell_command|user_action)>/;
const CONTEXT_TEXT =
  /^"(\\n)*(# AGENTS\.md instructions|<(environment_context|user_instructions|skill|hook_prompt|goal_context|codex_internal_context|(recommended_)?plugins|external_\w+)[ >])/;
const TAG_BYTES = 48;

/** One for each part of a user message. Newer versions label the parts; those of older ones go by their opening tag. */
export function partKinds(message: Json): PartKind[] {
  const labels = message.get(LABELS)?.get('content_item_kinds')?.items() ?? [];
  return (message.get('content')?.items() ?? []).map((part, index) => {
    const label = labels[index]?.string() ?? 'unknown';
    if (label.startsWith('user.')) return 'typed';
    const start = part.get('text')?.raw.toString('latin1', 0, TAG_BYTES) ?? '';
    if (NOTICE_LABEL.test(label) || NOTICE_TEXT.test(start)) return 'notice';
    return label !== 'unknown' || CONTEXT_TEXT.test(start) ? 'context' : 'typed';
  });
}

/** Codex puts these around an attached image. */
export const isImageTag = (text: string): boolean => /^(<image( name=.*)?>|<\/image>)$/.test(text);

/** The payload's type for an item or an event, and otherwise the record's. */
export function kindOf(record: Json): string {
  const type = record.text('type') ?? '';
  return type === 'response_item' || type === 'event_msg' ? (record.get('payload')?.text('type') ?? '') : type;
}

/** What the person typed, if the record is a prompt as the model sees it. */
export function promptIn(record: Json): string | undefined {
  const message = record.text('type') === 'response_item' ? record.get('payload') : undefined;
  if (message?.text('role') !== 'user') return undefined;
  const kinds = partKinds(message);
  if (!kinds.includes('typed')) return undefined;
  const parts = (message.get('content')?.items() ?? []).filter((_, index) => kinds[index] === 'typed');
  return parts
    .flatMap((part) => part.text('text') ?? [])
    .filter((text) => !isImageTag(text))
    .join('\n');
}

/** The command that started a review, if the event or shown item says so. The model is not told of it. */
export function reviewAskedIn(event: Json | undefined): string | undefined {
  if (!/^(entered_review_mode|EnteredReviewMode)$/.test(event?.text('type') ?? '')) return undefined;
  return `/review ${event?.text('user_facing_hint') ?? ''}`.trim();
}

/** A summary that only OpenAI's servers can read. */
export function isSealedCompaction(item: Json): boolean {
  return /^(compaction|compaction_summary|context_compaction)$/.test(item.text('type') ?? '');
}

/** The reply in which the model wrote a summary, which the compaction then repeats. */
export function isSummaryDraft(record: Json): boolean {
  return record.get('metadata')?.get('compaction_output')?.parse() === true;
}

/**
 * The id by which the items from this record on are known: a turn's, or that of a reply from another agent. Item ids
 * do not survive landing, and `codex migrate-rollouts` makes up ids for turns that had none.
 */
export function groupStartedBy(record: Json): string | undefined {
  const [kind, payload] = [kindOf(record), record.get('payload')];
  if (kind.endsWith('_call')) return convertedIdIn(payload?.text('call_id'));
  if (kind === 'item_completed' || kind === 'agent_message')
    return convertedIdIn((payload?.get('item') ?? payload)?.text('id'));
  const started = kind === 'task_started' ? payload?.text('turn_id') : undefined;
  return started && !/^rollout-\d+$/.test(started) ? started : undefined;
}

/** It stands for an encrypted summary, which the first release dropped, so it has no name. */
const isDigest = (record: Json): boolean =>
  record
    .get('payload')
    ?.get('message')
    ?.raw.toString('utf8', 1, DIGEST_HEADING.length + 1) === DIGEST_HEADING;

/** Names what the model sees by its group and its place in that, since events do not survive `codex migrate-rollouts`. */
export function identify(): (record: Json) => string | undefined {
  let group: string | undefined;
  let position = 0;
  return (record) => {
    const type = record.text('type');
    const started = groupStartedBy(record);
    if (started && started !== group) [group, position] = [started, 0];
    const isNamed = type === 'response_item' || (type === 'compacted' && !isDigest(record));
    return isNamed ? `${group ?? record.text('timestamp')}/${position++}` : undefined;
  };
}
