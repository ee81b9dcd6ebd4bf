import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import {
  CLEARED,
  callIn,
  fromDataUrl,
  imageItems,
  inputOf,
  textBlock,
  textOf,
  toDataUrl,
} from '../../session/content.ts';
import type { Conversation, Item, Picture, PortableItem, Reply } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { pruned } from '../../session/pruning.ts';
import { type Dialect, eachOf, plainTodos } from '../../session/tools.ts';
import { MAIN } from './layout.ts';
import { COMPACTION, findDeadBranches, isPrompt, LOOP_EVENT, MESSAGE, nameOf, originOf } from './records.ts';

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const dead = findDeadBranches(log);
  if (dead?.turns) leftOut?.add('rewound turns', dead.turns);
  // A compaction keeps the prompts word for word, and leaves the last step out of its summary.
  let prompts: Item[] = [];
  let lastStep: Item[] = [];
  let step: string | undefined;

  const read = (record: Json): Item[] => {
    const event = record.get('event');
    if (event?.text('type') === 'step.begin') step = event.text('uuid');
    const stamp = { time: Number(record.value('time')) || undefined, record: event ? step : nameOf(record) };
    const type = record.text('type');
    if (type === COMPACTION || type === 'context.clear') {
      const count = record.value('legacyTail') ? 0 : Number(record.value('keptUserMessageCount') ?? 0);
      prompts = count > 0 ? prompts.slice(-count) : [];
      const kept = count > 0 ? [...prompts, ...lastStep] : [];
      const summary =
        record.text('summary') ?? record.text('contextSummary') ?? textOf(record.get('summary')?.get('content'));
      lastStep = [];
      return [{ kind: 'compaction', summary: summary || CLEARED, kept, ...stamp }];
    }
    const found = type === MESSAGE ? messageItems(record) : type === LOOP_EVENT && event ? eventItems(event) : [];
    const items = found.map((item) => ({ ...item, ...stamp }));
    if (isPrompt(record)) {
      prompts.push(...items.filter(({ kind }) => kind === 'message'));
      lastStep = [];
    } else if (event && items.length > 0) {
      if (lastStep[0]?.record !== step) lastStep = [];
      lastStep.push(...items);
    }
    return items;
  };
  return readItems(pruned(log, dead), read, leftOut);
}

function messageItems(record: Json): Item[] {
  const message = record.get('message');
  const content = message?.get('content');
  if (!message || !content) return [];
  if (message.text('role') === 'tool') return resultItems(message.text('toolCallId'), content, message);
  if (message.text('role') === 'assistant') {
    const calls = (message.get('toolCalls')?.items() ?? []).map((call): Item => {
      const { name, arguments: json } = (call.get('function') ?? call).parse() as Record<string, string>;
      return { kind: 'call', id: call.text('id') ?? '', name: String(name), input: inputOf(json ?? undefined) };
    });
    return [...content.items().flatMap(replyItems), ...calls];
  }
  const text = textOf(content);
  const origin = originOf(record);
  const images = imagesIn(content, 'user');
  if (!text) return images;
  // A subagent's task is its prompt.
  if (isPrompt(record) || origin?.text('name') === 'subagent')
    return [{ kind: 'message', role: 'user', text }, ...images];
  const kind = origin?.text('kind') ?? 'injection';
  return [{ kind: 'note', label: kind === 'injection' ? 'context' : kind.replaceAll('_', ' '), text }];
}

function eventItems(event: Json): Item[] {
  const result = event.get('result');
  switch (event.text('type')) {
    case 'content.part':
      return replyItems(event.get('part'));
    case 'tool.call':
      return [callIn(event, 'toolCallId', 'name', 'args')];
    case 'tool.result':
      return resultItems(event.text('toolCallId'), result?.get('output'), result);
    default:
      return [];
  }
}

function replyItems(part: Json | undefined): Item[] {
  if (part?.text('type') === 'think') return [{ kind: 'reasoning', text: part.text('think') ?? '' }];
  const text = part?.text('text');
  return text ? [{ kind: 'message', role: 'assistant', text }] : [];
}

function resultItems(id = '', output: Json | undefined, outcome: Json | undefined): Item[] {
  const text = textOf(output);
  const agent = /^agent_id: ([\w-]+)\n/.exec(text)?.[1];
  const subagent = agent && `subagents/${agent}.jsonl`;
  return [
    { kind: 'result', id, text, failed: outcome?.value('isError') === true, subagent },
    ...imagesIn(output, 'tool'),
  ];
}

function imagesIn(parts: Json | undefined, role: 'user' | 'tool'): Item[] {
  return (parts?.items() ?? []).flatMap((part) => imageItems(role, fromDataUrl(part.get('imageUrl')?.text('url'))));
}

export const dialect: Dialect = {
  window: 256_000,
  continues: true,
  tools: [
    { tool: 'shell', name: 'Bash', args: { directory: 'cwd' } },
    { tool: 'read', name: 'Read', args: { offset: 'line_offset', limit: 'n_lines' } },
    { tool: 'write', name: 'Write', read: (input) => (input.mode === 'append' ? {} : input) },
    { tool: 'edit', name: 'Edit', args: { old: 'old_string', new: 'new_string', all: 'replace_all' } },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    {
      tool: 'todo',
      name: 'TodoList',
      read: ({ todos }) => ({
        todos: eachOf(todos, ({ title, status }) => ({
          content: title,
          status: status === 'done' ? 'completed' : status,
        })),
      }),
      write: ({ todos }) => ({
        todos: plainTodos(todos).map(({ content, status }) => ({
          title: content,
          status: status === 'completed' ? 'done' : status,
        })),
      }),
    },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
  ],
};

export function writeConversation({ items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let needsHeader = !after;
    for (const item of items) {
      const time = Math.floor(item.time);
      if (needsHeader) yield { type: 'metadata', protocol_version: '1.5', created_at: time };
      needsHeader = false;
      for (const record of recordsOf(item)) yield { ...record, agentId: MAIN, time };
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

const imagePart = ({ mediaType, base64 }: Picture): object => ({
  type: 'image_url',
  imageUrl: { url: toDataUrl(mediaType, base64) },
});

export const userMessage = (id: string, part: object, origin: object = { kind: 'user' }): object => ({
  type: MESSAGE,
  message: { role: 'user', content: [part], toolCalls: [], id, origin },
});

function recordsOf(item: PortableItem): object[] {
  const { id } = item;
  // In this form the summary replaces that many messages, and nothing is kept beside it.
  if (item.kind === 'compaction')
    return [{ type: COMPACTION, id, summary: item.summary, compactedCount: 1e9, legacyTail: true }];
  if (item.kind === 'image') return [userMessage(id, imagePart(item))];
  if (item.role === 'user') return [userMessage(id, textBlock(item.text))];
  return stepOf(item).map((event) => ({ type: LOOP_EVENT, event }));
}

function stepOf({ id: stepUuid, text, calls }: Reply): object[] {
  const uuid = (part: string | number): string => uuidFrom(`${stepUuid}/${part}`);
  return [
    { type: 'step.begin', uuid: stepUuid },
    ...(text ? [{ type: 'content.part', uuid: uuid('text'), stepUuid, part: textBlock(text) }] : []),
    ...calls.map(({ id, name, input }, index) => ({
      type: 'tool.call',
      uuid: uuid(index),
      stepUuid,
      toolCallId: id,
      name,
      args: input,
    })),
    ...calls.map(({ id, output, images, failed }, index) => ({
      type: 'tool.result',
      parentUuid: uuid(index),
      toolCallId: id,
      result: { output: images.length > 0 ? [textBlock(output), ...images.map(imagePart)] : output, isError: failed },
    })),
    { type: 'step.end', uuid: stepUuid, finishReason: calls.length > 0 ? 'tool_use' : 'end_turn' },
  ];
}
