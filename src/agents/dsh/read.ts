import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { inputOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { blocksOf, messageOf, seqOf, sourceOf, textOf } from './events.ts';
import { Surface } from './surface.ts';

/** For each summary, the rest of the model's context at that point. It covers a span, and what lies around stays. */
function contextsOfSummaries(log: SessionFile): Map<number, number[]> {
  const surface = new Surface();
  const contexts = new Map<number, number[]>();
  forEachRecord(log.read(), (event) => {
    if (surface.add(event).length === 0 || event.text('type') !== 'user/message') return;
    const others = surface.nodes.filter((seq) => seq !== seqOf(event));
    contexts.set(seqOf(event), others);
  });
  return contexts;
}

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const contexts = contextsOfSummaries(log);
  const held = new Map<number, Item[]>([...contexts.values()].flat().map((seq) => [seq, []]));
  function read(event: Json): Item[] | undefined {
    if (!event.get('surfaceOp')) return undefined;
    const [seq, time] = [seqOf(event), Number(event.value('time')) || undefined];
    const record = messageOf(event)?.text('id');
    const items = itemsOf(event).map((item) => ({ ...item, time, record }));
    const spoken = items.filter(({ kind }) => kind !== 'note');
    if (held.has(seq)) held.set(seq, spoken);
    const kept = contexts.get(seq)?.flatMap((other) => held.get(other) ?? []);
    if (kept) return [{ kind: 'compaction', summary: textOf(messageOf(event)), kept, time, record }];
    // A shortened copy of an old result is not a new one.
    return event.get('surfaceOp')?.isObject ? undefined : items;
  }
  return readItems(log, read, leftOut);
}

function itemsOf(event: Json): Item[] {
  const message = messageOf(event);
  const text = textOf(message);
  switch (event.text('type')) {
    case 'user/message': {
      const source = sourceOf(event);
      const isSpoken = source === 'user' || source === 'compact-checkpoint';
      if (!isSpoken) return [{ kind: 'note', label: source ?? 'context', text }];
      const said: Item[] = text ? [{ kind: 'message', role: 'user', text }] : [];
      return [...said, ...imagesIn(message, 'user')];
    }
    case 'assistant/message':
      return blocksOf(message).flatMap(replyItems);
    case 'tool/result': {
      const [id, failed] = [message?.text('toolCallId') ?? '', message?.value('isError') === true];
      return [{ kind: 'result', id, text, failed }, ...imagesIn(message, 'tool')];
    }
    default:
      return [];
  }
}

function replyItems(block: Json): Item[] {
  const [type, text = ''] = [block.text('type'), block.text('text')];
  if (type === 'text') return [{ kind: 'message', role: 'assistant', text }];
  if (type === 'reasoning') return [{ kind: 'reasoning', text }];
  if (type !== 'tool-call') return [];
  const [id = '', name = ''] = [block.text('id'), block.text('name')];
  return [{ kind: 'call', id, name, input: inputOf(block.text('arguments')) }];
}

function imagesIn(message: Json | undefined, role: 'user' | 'tool'): Item[] {
  return blocksOf(message).flatMap((block): Item | [] => {
    const [mediaType, base64] = ['mediaType', 'data'].map((key) => block.get('attachment')?.text(key));
    return mediaType && base64 ? { kind: 'image', role, mediaType, base64 } : [];
  });
}
