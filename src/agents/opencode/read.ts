import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import { mapRecords } from '../../jsonl/records.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { fromDataUrl } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { childLog } from './layout.ts';
import { isSpoken, originalId } from './records.ts';

interface Message {
  id: string;
  role: 'user' | 'assistant';
  time?: number;
  /** `done` once a compaction's summary has taken effect. */
  summary?: 'done' | 'failed';
  error?: string;
  /** Set on the prompt that asks for a compaction: the first of the earlier messages that it keeps. */
  keepsFrom?: string | null;
  items: Item[];
}

export function* readConversation(log: SessionFile, leftOut?: Tally): Generator<Item> {
  const tails = tailStarts(log);
  // The messages that a compaction still to come will keep.
  let held: Message[] = [];
  let keepsFrom: Message['keepsFrom'];

  for (const message of messagesIn(log, leftOut)) {
    const { id, time, summary, error, items } = message;
    if (message.keepsFrom !== undefined) {
      keepsFrom = message.keepsFrom;
    } else if (summary === 'done') {
      const start = held.findIndex((earlier) => earlier.id === keepsFrom);
      const kept = start < 0 ? [] : held.slice(start).flatMap((earlier) => earlier.items);
      const text = items.flatMap((item) => (item.kind === 'message' ? item.text : []));
      yield { kind: 'compaction', summary: text.join('\n'), kept, time, record: originalId(id) };
      if (keepsFrom) tails.splice(tails.indexOf(keepsFrom), 1);
      keepsFrom = undefined;
      const next = held.findIndex((earlier) => tails.includes(earlier.id));
      held = next < 0 ? [] : held.slice(next);
    } else if (!summary) {
      if (held.length > 0 || tails.includes(id)) held.push(message);
      yield* items;
    }
    if (error) yield { kind: 'note', label: 'error', text: error, time };
  }
}

function tailStarts(log: SessionFile): string[] {
  const starts: string[] = [];
  for (const batch of log.read()) {
    if (!batch.includes('"tail_start_id"')) continue;
    starts.push(...mapRecords([batch], (record) => record.get('data')?.text('tail_start_id')));
  }
  return starts;
}

function* messagesIn(log: SessionFile, leftOut?: Tally): Generator<Message> {
  let current: Message | undefined;
  function read(record: Json): Message[] | undefined {
    if (record.text('type') === 'undone') leftOut?.add('undone messages');
    const data = record.get('data');
    if (data && record.text('type') === 'message') {
      const finished = current;
      current = messageOf(record.text('id') ?? '', data);
      return finished && [finished];
    }
    if (!data || !current || record.text('message_id') !== current.id) return undefined;
    if (data.text('type') === 'compaction') current.keepsFrom = data.text('tail_start_id') ?? null;
    const place = { time: current.time, record: originalId(current.id) };
    for (const item of itemsOf(data, current.role)) current.items.push({ ...item, ...place });
    return undefined;
  }
  yield* readItems(log, read, leftOut);
  if (current) yield current;
}

function messageOf(id: string, data: Json): Message {
  const time = data.get('time')?.value('created');
  const failure = data.get('error');
  const error = failure?.get('data')?.text('message') ?? failure?.text('name');
  const summary = data.get('summary')?.raw.toString('latin1', 0, 4) === 'true';
  return {
    id,
    role: data.text('role') === 'user' ? 'user' : 'assistant',
    time: typeof time === 'number' ? time : undefined,
    summary: summary ? (data.text('finish') && !error ? 'done' : 'failed') : undefined,
    error,
    items: [],
  };
}

function itemsOf(part: Json, role: Message['role']): Item[] {
  const text = part.text('text') ?? '';
  switch (part.text('type')) {
    case 'text':
      if (text === '') return [];
      return [isSpoken(part) ? { kind: 'message', role, text } : { kind: 'note', label: 'context', text }];
    case 'subtask':
      return [{ kind: 'message', role, text: part.text('prompt') ?? '' }];
    case 'reasoning':
      return [{ kind: 'reasoning', text }];
    case 'file':
      return [fileItem(part, role === 'user' ? 'user' : 'tool')];
    case 'tool':
      return toolItems(part);
    default:
      return [];
  }
}

function fileItem(file: Json, role: 'user' | 'tool'): Item {
  const inline = fromDataUrl(file.text('url'));
  if (inline && /^image\/[\w.+-]+$/.test(inline.mediaType)) return { kind: 'image', role, ...inline };
  return { kind: 'note', label: 'attachment', text: file.text('filename') ?? file.text('mime') ?? '' };
}

function toolItems(part: Json): Item[] {
  const id = part.text('callID') ?? '';
  const name = part.text('tool') ?? '';
  const state = part.get('state');
  const call: Item = { kind: 'call', id, name, input: state?.value('input') };
  const text = state?.text('output') ?? state?.text('error');
  if (!state || text === undefined) return [call];
  const details = state.get('metadata');
  const child = details?.text('sessionId');
  const failed = state.text('status') === 'error';
  const result: Item = {
    kind: 'result',
    id,
    text,
    failed,
    diff: details?.text('diff'),
    subagent: child && childLog(child),
  };
  return [call, result, ...(state.get('attachments')?.items() ?? []).map((file) => fileItem(file, 'tool'))];
}
