import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import { type DeadBranches, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { countRewound, readItems } from '../../session/branch.ts';
import type { Conversation, FinishedCall, Item, ToolResult } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { isContext, isPrompt, isSummary } from './filter.ts';
import { idsIn, operationOf, rearrange } from './log.ts';
import { answerParts, callItem, isAcknowledgement, partItems, textOf, toPart } from './parts.ts';
import { projectHash } from './projects.ts';

interface Compactable {
  /** It reads like the summary of a compaction. */
  isSummary: boolean;
  /** It was in the context when a compaction ended. */
  isCompacted?: boolean;
}

interface Message extends Compactable {
  id?: string;
  type: string;
  time?: number;
  content: Item[];
  thoughts: Item[];
  calls: Call[];
  /** Its text, if it is a summary. */
  summary?: string;
}

/** A call as its reply records it. The result is usually in the next message as well. */
interface Call {
  item: Item & { kind: 'call' };
  result: Item[];
  details: Partial<ToolResult>;
}

/**
 * Applies a patch's removals and order. A compaction is a removal that leaves a new summary at the start, and then
 * `summarised` are the messages that stood before that. Otherwise what it removes was `rewound`.
 */
function applyPatch<T extends Compactable>(
  live: Map<string, T>,
  patch?: Json,
): { summarised?: T[]; rewound: [string, T][] } {
  const before = idsIn(patch, 'removeIds').some((id) => live.has(id)) ? [...live] : [];
  rearrange(live, patch);
  const [first] = live.values();
  const place = before.findIndex(([, message]) => message === first);
  if (place <= 0 || !first.isSummary || first.isCompacted) return { rewound: before.filter(([id]) => !live.has(id)) };
  const summarised = before.slice(0, place).flatMap(([, message]) => (message.isCompacted ? [] : message));
  for (const message of live.values()) message.isCompacted = true;
  return { summarised, rewound: [] };
}

/** Any later record may change any message, so the whole log is replayed first. */
export function* readConversation(log: SessionFile, leftOut?: Tally): Generator<Item> {
  const live = new Map<string, Message>();

  /** Returns what a compaction has put in the past. */
  function replay(record: Json): Item[] | undefined {
    const operation = operationOf(record);
    const id = record.text('id') as string;
    if (operation === 'message' && !isContext(record)) live.set(id, { ...live.get(id), ...parse(record) });
    if (operation !== 'patch') return undefined;
    const patch = record.get('$patch');
    for (const update of patch?.get('updates')?.items() ?? []) {
      const message = live.get(update.text('id') ?? '');
      if (message && update.get('content')) message.content = contentOf(update, message.type);
    }
    const { summarised, rewound } = applyPatch(live, patch);
    for (const [, message] of rewound) countRewound(itemsOf([message]), leftOut);
    if (!summarised) return undefined;
    const [{ summary = '', time, id: own }, ...rest] = live.values();
    const kept = itemsOf(rest).filter((item) => !isAcknowledgement(item));
    return [...itemsOf(summarised), { kind: 'compaction', summary, kept, time, record: own }];
  }
  yield* readItems(log, replay, leftOut);
  yield* itemsOf([...live.values()].filter(({ isCompacted }) => !isCompacted));
}

/** The messages that were removed other than by a compaction. A later message may take the id of one. */
export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  const live = new Map<string, Compactable & { isPrompt: boolean }>();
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
    for (const [removed, message] of applyPatch(live, record.get('$patch')).rewound) {
      // Without its summary, a compaction would read as a rewind.
      if (message.isSummary && message.isCompacted) continue;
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
    const lines = [thought.text('subject'), thought.text('description')];
    return { kind: 'reasoning', text: lines.filter(Boolean).join('\n') };
  });
  const text = isSummary(record) ? textOf(record.get('content')) : undefined;
  return {
    id: record.text('id'),
    type,
    time: Date.parse(record.text('timestamp') ?? '') || undefined,
    content: contentOf(record, type),
    thoughts,
    calls: (record.get('toolCalls')?.items() ?? []).map(parseCall),
    isSummary: text !== undefined,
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

const firstLine = ({ start_line }: Record<string, unknown>): number => Number(start_line) || 1;

export const dialect: Dialect = {
  window: 1_048_576,
  refusedImages: ['image/gif'],
  continues: true,
  tools: [
    { tool: 'shell', name: 'run_shell_command', args: { directory: 'dir_path' } },
    {
      tool: 'read',
      name: 'read_file',
      args: { path: 'file_path', offset: 'start_line' },
      read: ({ end_line, ...input }) =>
        end_line ? { ...input, limit: Number(end_line) - firstLine(input) + 1 } : input,
      write: ({ limit, ...input }) => (limit ? { ...input, end_line: firstLine(input) + Number(limit) - 1 } : input),
    },
    { tool: 'write', name: 'write_file', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'replace',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'allow_multiple' },
      write: (input) => ({ ...input, instruction: 'Replace the old text with the new.' }),
    },
    { tool: 'search', name: 'grep_search', args: { path: 'dir_path', include: 'include_pattern' } },
    { tool: 'search', name: 'search_file_content', args: { path: 'dir_path' } },
    { tool: 'find', name: 'glob', args: { path: 'dir_path' } },
    {
      tool: 'todo',
      name: 'write_todos',
      read: ({ todos }) => ({ todos: eachOf(todos, ({ description, status }) => ({ content: description, status })) }),
      write: ({ todos }) => ({ todos: eachOf(todos, ({ content, status }) => ({ description: content, status })) }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user' },
    { tool: 'subagent', name: 'invoke_agent' },
  ],
};

export function writeConversation({ id, title, project, items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let hasHeader = after !== undefined;
    let live = after ? liveIds(after) : [];
    for (const item of items) {
      const timestamp = new Date(item.time).toISOString();
      if (!hasHeader) {
        const times = { startTime: timestamp, lastUpdated: timestamp };
        yield { sessionId: id, projectHash: projectHash(project), ...times, kind: 'main', summary: title };
        hasHeader = true;
      }
      const message = { id: item.id, timestamp };
      if (item.kind === 'compaction') {
        yield { ...message, type: 'user', content: [{ text: `<state_snapshot>\n${item.summary}\n</state_snapshot>` }] };
        yield { $patch: { removeIds: live } };
        live = [];
      } else if (item.role === 'user') {
        // Quoted, or it would be taken for Gemini CLI's own context and dropped.
        const isTagged = item.kind === 'message' && /^\s*<(session|hook)_context>/.test(item.text);
        yield { ...message, type: 'user', content: [toPart(isTagged ? { text: `> ${item.text}` } : item)] };
      } else {
        const toolCalls = item.calls.map((call) => callOf(call, timestamp));
        yield { ...message, type: 'gemini', content: item.text, ...(toolCalls.length > 0 && { toolCalls }) };
      }
      live.push(message.id);
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

function callOf(call: FinishedCall, timestamp: string): object {
  const { id, name, input, output, failed } = call;
  const status = failed ? 'error' : 'success';
  return { id, name, args: input, result: answerParts(call), status, timestamp, resultDisplay: shownOutput(output) };
}

function liveIds(log: SessionFile): string[] {
  const live = new Map<string, true>();
  forEachRecord(log.read(), (record) => {
    const operation = operationOf(record);
    if (operation === 'message') live.set(record.text('id') as string, true);
    if (operation === 'patch') rearrange(live, record.get('$patch'));
  });
  return [...live.keys()];
}
