import type { Json } from '../../jsonl/json.ts';

// The kinds of operation in a `wire.jsonl`.

export const MESSAGE = 'context.append_message';
export const LOOP_EVENT = 'context.append_loop_event';
export const COMPACTION = 'context.apply_compaction';

export const originOf = (record: Json): Json | undefined => (record.get('message') ?? record).get('origin');

/** A reminder that Kimi Code adds: the date, AGENTS.md, the permission mode. */
export const isInjection = (record: Json): boolean =>
  record.text('type') === MESSAGE && originOf(record)?.text('kind') === 'injection';

/** Whether a person typed it, which includes a slash command that runs a skill. */
export function isTyped(record: Json): boolean {
  const origin = originOf(record);
  return (origin?.text('kind') ?? 'user') === 'user' || origin?.text('trigger') === 'user-slash';
}

export const isPrompt = (record: Json): boolean =>
  record.text('type') === MESSAGE && record.get('message')?.text('role') === 'user' && isTyped(record);

/** It holds a copy of the prompt that follows, and is what `/undo` counts. */
export const opensTurn = (record: Json): boolean =>
  /^turn\.(prompt|steer)$/.test(record.text('type') ?? '') && isTyped(record) && record.text('trigger') !== 'continue';

/** Few records have an id. The time of the others is never edited. */
export function nameOf(record: Json): string | undefined {
  const type = record.text('type');
  if (type === 'metadata' || isInjection(record)) return undefined;
  const event = record.get('event');
  if (event) return `${event.text('type')} ${event.text('uuid') ?? event.text('parentUuid')}`;
  return (
    record.get('message')?.text('id') ??
    record.text('id') ??
    `${type} ${record.text('promptId') ?? record.value('time')}`
  );
}
