import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import type { DeadBranches, SessionFile } from '../../session/adapter.ts';
import { countRewound, readItems } from '../../session/branch.ts';
import type { Item, ToolResult } from '../../session/conversation.ts';
import { isContext, isPrompt, isSummary } from './filter.ts';
import { idsIn, operationOf, rearrange } from './log.ts';
import { callItem, isAcknowledgement, partItems, textOf } from './parts.ts';

interface Message {
  id?: string;
  type: string;
  time?: number;
  content: Item[];
  thoughts: Item[];
  calls: Call[];
  /** Set if it reads like the summary of a compaction. */
  summary?: string;
  /** A compaction has been given out with this message before it or in it. */
  isDone?: boolean;
}

/** A call as its reply records it. The result is usually in the next message as well. */
interface Call {
  item: Item & { kind: 'call' };
  result: Item[];
  details: Partial<ToolResult>;
}

/** Any later record may change any message, so the whole log is replayed first. */
export function* readConversation(log: SessionFile, leftOut?: Tally): Generator<Item> {
  const live = new Map<string, Message>();

  /** Returns what a compaction has put in the past. */
  function replay(record: Json): Item[] | undefined {
    const operation = operationOf(record);
    const id = record.text('id') as string;
    if (operation === 'message' && !isContext(record)) live.set(id, { ...parse(record), isDone: live.get(id)?.isDone });
    if (operation !== 'patch') return undefined;
    const patch = record.get('$patch');
    for (const update of patch?.get('updates')?.items() ?? []) {
      const message = live.get(update.text('id') ?? '');
      if (message && update.get('content')) message.content = contentOf(update, message.type);
    }
    const isRemoval = idsIn(patch, 'removeIds').some((removed) => live.has(removed));
    const before = isRemoval ? [...live.values()] : [];
    rearrange(live, patch);
    // A compaction is a removal that leaves a new summary at the start.
    const [first] = live.values();
    if (first?.summary === undefined || first.isDone || before.indexOf(first) <= 0) {
      const remaining = new Set(isRemoval ? live.values() : []);
      for (const message of before) if (!remaining.has(message)) countRewound(itemsOf([message]), leftOut);
      return undefined;
    }
    const past = itemsOf(before.slice(0, before.indexOf(first)).filter(({ isDone }) => !isDone));
    const kept = itemsOf([...live.values()].slice(1)).filter((item) => !isAcknowledgement(item));
    for (const message of live.values()) message.isDone = true;
    return [...past, { kind: 'compaction', summary: first.summary, kept, time: first.time, record: first.id }];
  }
  yield* readItems(log, replay, leftOut);
  yield* itemsOf([...live.values()].filter(({ isDone }) => !isDone));
}

/** The messages that were removed other than by a compaction. A later message may take the id of one. */
export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  const live = new Map<string, { isPrompt: boolean; isSummary: boolean; isCompacted?: boolean }>();
  /** The position of the record that removed each. */
  const removals = new Map<string | undefined, number>();
  let turns = 0;
  let position = 0;
  forEachRecord(log.read(), (record) => {
    position++;
    const operation = operationOf(record);
    const id = record.text('id') as string;
    if (operation === 'message' && !isContext(record))
      live.set(id, { ...live.get(id), isPrompt: isPrompt(record), isSummary: isSummary(record) });
    if (operation !== 'patch') return;
    const patch = record.get('$patch');
    const before = new Map(idsIn(patch, 'removeIds').some((removed) => live.has(removed)) ? live : []);
    rearrange(live, patch);
    const [first] = live.values();
    if (first?.isSummary && !first.isCompacted && [...before.values()].indexOf(first) > 0) {
      for (const message of live.values()) message.isCompacted = true;
      return;
    }
    for (const [removed, message] of before) {
      // Without its summary, a compaction would read as a rewind.
      if (live.has(removed) || (message.isSummary && message.isCompacted)) continue;
      removals.set(removed, position);
      if (message.isPrompt) turns++;
    }
  });
  if (removals.size === 0) return undefined;
  // The filter drops what patches say of messages that are not there.
  function prune(): (record: Json) => boolean {
    let at = 0;
    return (record) => ++at > (removals.get(record.text('id')) ?? 0);
  }
  return { turns, prune };
}

function parse(record: Json): Message {
  const type = record.text('type') ?? '';
  const thoughts = (record.get('thoughts')?.items() ?? []).map((thought): Item => {
    return {
      kind: 'reasoning',
      text: [thought.text('subject'), thought.text('description')].filter(Boolean).join('\n'),
    };
  });
  const text = isSummary(record) ? textOf(record.get('content')) : undefined;
  return {
    id: record.text('id'),
    type,
    time: Date.parse(record.text('timestamp') ?? '') || undefined,
    content: contentOf(record, type),
    thoughts,
    calls: (record.get('toolCalls')?.items() ?? []).map(parseCall),
    summary: text?.replace(/^\s*<state_snapshot>\n?|\n?<\/state_snapshot>\s*$/g, ''),
  };
}

function contentOf(holder: Json, type: string): Item[] {
  const content = holder.get('content');
  if (type !== 'user' && type !== 'gemini') return [{ kind: 'note', label: type, text: textOf(content) }];
  return partItems(content, type === 'user' ? 'user' : 'assistant').map((item) =>
    item.kind === 'message' && item.role === 'user' && item.text.startsWith('<hook_context>')
      ? { kind: 'note', label: 'context', text: item.text }
      : item,
  );
}

function parseCall(call: Json): Call {
  const item = callItem(call);
  const [text, agentId] = [call.text('result'), call.text('agentId')];
  const result: Item[] =
    text === undefined
      ? partItems(call.get('result'), 'user').filter((each) => each.kind !== 'result' || each.id === item.id)
      : [{ kind: 'result', id: item.id, text, failed: false }];
  const details = {
    diff: call.get('resultDisplay')?.text('fileDiff'),
    subagent: agentId && `subagents/${agentId}.jsonl`,
    ...(/^(error|cancelled)$/.test(call.text('status') ?? '') && { failed: true }),
  };
  return { item, result, details };
}

function itemsOf(messages: Message[]): Item[] {
  const answered = new Set(
    messages.flatMap(({ content }) => content.flatMap((i) => (i.kind === 'result' ? i.id : []))),
  );
  const details = new Map(messages.flatMap(({ calls }) => calls.map((call) => [call.item.id, call.details] as const)));
  return messages.flatMap(({ id: record, content, thoughts, calls, time }) => {
    // After a resume the content holds the thoughts and calls too.
    const has = (kind: Item['kind']): boolean => content.some((item) => item.kind === kind);
    return [
      ...(has('reasoning') ? [] : thoughts),
      ...content,
      ...(has('call') ? [] : calls.map(({ item }) => item)),
      ...calls.flatMap(({ item, result }) => (answered.has(item.id) ? [] : result)),
    ].map(
      (item): Item =>
        item.kind === 'result' ? { ...item, ...details.get(item.id), time, record } : { ...item, time, record },
    );
  });
}
