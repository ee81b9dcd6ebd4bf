import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import type { DeadBranches, SessionFile } from '../../session/adapter.ts';
import { mentions } from '../../session/files.ts';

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

/** `/undo` leaves the turns in the log, and adds a record that takes back the last `count` of them. */
export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  if (!mentions(log, '"context.undo"')) return undefined;
  // By the positions of records. An undo cannot reach past a compaction.
  const spans: { first: number; last: number }[] = [];
  let starts: number[] = [];
  let turns = 0;
  let position = -1;
  forEachRecord(log.read(), (record) => {
    position++;
    const type = record.text('type');
    if (opensTurn(record)) starts.push(position);
    if (type === COMPACTION || type === 'context.clear') starts = [];
    if (type !== 'context.undo') return;
    const count = Number(record.value('count'));
    const undone = count >= 1 && count <= starts.length ? starts.splice(-count) : [];
    const [first = position] = undone;
    turns += undone.length;
    while ((spans.at(-1)?.first ?? -1) >= first) spans.pop();
    spans.push({ first, last: position });
  });
  if (spans.length === 0) return undefined;

  function prune(): (record: Json) => boolean {
    let position = -1;
    let next = 0;
    return (record) => {
      position++;
      if (position > spans[next]?.last) next++;
      const isDead = position >= spans[next]?.first;
      // A reminder that belongs to no prompt outlives the undo, and a later compaction counts it.
      return !isDead || (isInjection(record) && !originOf(record)?.get('ownerPromptId'));
    };
  }
  return { turns, prune };
}
