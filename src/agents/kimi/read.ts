import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { CLEARED, fromDataUrl, inputOf, textOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { pruned } from '../../session/pruning.ts';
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
      return [
        {
          kind: 'call',
          id: event.text('toolCallId') ?? '',
          name: event.text('name') ?? '',
          input: event.value('args'),
        },
      ];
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
  return (parts?.items() ?? []).flatMap((part): Item[] => {
    const picture = fromDataUrl(part.get('imageUrl')?.text('url'));
    return picture ? [{ kind: 'image', role, ...picture }] : [];
  });
}
