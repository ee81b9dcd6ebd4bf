import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { CLEARED, callIn } from '../../session/content.ts';
import type { Item, Picture, PortableItem } from '../../session/conversation.ts';
import { uuidFrom } from '../../session/ids.ts';
import { type Dialect, described } from '../../session/tools.ts';
import { linkedWriter } from '../../session/writing.ts';
import { binariesIn, isPrompt, isSubagents, promptIn } from './filter.ts';
import { VERSION } from './layout.ts';

/** Copilot cuts rewound turns from the file, so all of it is live. */
export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const assets = new Map<string | undefined, Picture>();
  // A compaction runs in the background, and leaves alone what is said meanwhile.
  let meanwhile: Item[] | undefined;

  const read = (event: Json): Item[] => {
    const type = event.text('type');
    const data = event.get('data');
    if (!data) return [];
    if (type === 'session.binary_asset') {
      const picture = pictureIn(data);
      if (picture) assets.set(data.text('assetId'), picture);
    }
    const pictures = binariesIn(data).flatMap((each) => pictureIn(each) ?? assets.get(each.text('assetId')) ?? []);
    const stamp = { time: Date.parse(event.text('timestamp') ?? '') || undefined, record: event.text('id') };
    if (isSubagents(event)) return itemsOf(event, data, pictures).map((item) => ({ ...asNote(item), ...stamp }));

    if (type === 'session.compaction_start') meanwhile = [];
    if (type === 'session.compaction_complete') {
      const [summary, kept = []] = [data.text('summaryContent'), meanwhile];
      meanwhile = undefined;
      return summary && data.value('success') ? [{ kind: 'compaction', summary, kept, ...stamp }] : [];
    }
    const items = itemsOf(event, data, pictures).map((item) => ({ ...item, ...stamp }));
    meanwhile?.push(...items);
    return items;
  };
  return readItems(log, read, leftOut);
}

function pictureIn(holder: Json): Picture | undefined {
  const [mediaType, base64] = [holder.text('mimeType'), holder.text('data')];
  return mediaType?.startsWith('image/') && base64 ? { mediaType, base64 } : undefined;
}

function itemsOf(event: Json, data: Json, pictures: Picture[]): Item[] {
  const text = data.text('content') ?? '';
  const images = (role: 'user' | 'tool'): Item[] => pictures.map((picture) => ({ kind: 'image', role, ...picture }));
  switch (event.text('type')) {
    case 'user.message': {
      const prompt = promptIn(data);
      const selections = binariesIn(data).flatMap((each) => each.text('text') ?? []);
      return [
        isPrompt(event)
          ? { kind: 'message', role: 'user', text: prompt }
          : { kind: 'note', label: 'context', text: prompt },
        ...selections.map((text): Item => ({ kind: 'note', label: 'selection', text })),
        ...images('user'),
      ];
    }
    case 'assistant.message': {
      const reasoning = data.text('reasoningText');
      return [
        ...(reasoning ? [{ kind: 'reasoning', text: reasoning } as const] : []),
        ...(text ? [{ kind: 'message', role: 'assistant', text } as const] : []),
        ...(data.get('toolRequests')?.items() ?? []).map((call) => callIn(call, 'toolCallId', 'name', 'arguments')),
      ];
    }
    case 'tool.user_requested':
      return [callIn(data, 'toolCallId', 'toolName', 'arguments')];
    case 'tool.execution_complete':
      return [resultOf(data), ...images('tool')];
    case 'system.notification':
      return [{ kind: 'note', label: 'notification', text, isReport: true }];
    case 'session.context_cleared':
      return [{ kind: 'compaction', summary: data.text('initialMessage') || CLEARED, kept: [] }];
    default:
      return [];
  }
}

function resultOf(data: Json): Item {
  const result = data.get('result');
  const details = result?.text('detailedContent')?.trimStart() ?? '';
  return {
    kind: 'result',
    id: data.text('toolCallId') ?? '',
    text: result?.text('content') ?? data.get('error')?.text('message') ?? '',
    failed: data.value('success') === false,
    // A file that was only viewed is drawn as a diff too, with no changed line.
    diff: details.startsWith('diff --git') && /^[+-](?![+-]{2} )/m.test(details) ? details : undefined,
  };
}

/** A subagent's events lie among the session's own, but its model never sees them. */
function asNote(item: Item): Item {
  if (item.kind === 'call')
    return { kind: 'note', label: `subagent: ${item.name}`, text: JSON.stringify(item.input ?? {}) };
  return { kind: 'note', label: 'subagent', text: 'text' in item ? item.text : `[${item.kind}]` };
}

const SEARCH_PATH = { path: 'paths' };

export const dialect: Dialect = {
  window: 128_000,
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', lacks: ['directory'], write: described },
    { tool: 'shell', name: 'powershell' },
    {
      tool: 'read',
      name: 'view',
      read({ view_range, ...rest }) {
        const [first, last] = Array.isArray(view_range) ? view_range : [];
        return { ...rest, ...(first && { offset: first }), ...(last >= first && { limit: last - first + 1 }) };
      },
      write({ offset, limit, ...rest }) {
        const first = Number(offset) || 1;
        return offset || limit ? { ...rest, view_range: [first, limit ? first + Number(limit) - 1 : -1] } : rest;
      },
    },
    { tool: 'write', name: 'create', args: { content: 'file_text' } },
    { tool: 'edit', name: 'edit', args: { old: 'old_str', new: 'new_str' }, lacks: ['all'] },
    { tool: 'search', name: 'grep', args: { ...SEARCH_PATH, include: 'glob' } },
    { tool: 'find', name: 'glob', args: SEARCH_PATH },
    { tool: 'question', name: 'ask_user' },
    { tool: 'plan', name: 'exit_plan_mode', args: { plan: 'summary' } },
    { tool: 'subagent', name: 'task' },
  ],
};

/** The id of the event that starts a log, from that of the one after it. */
const startBefore = (first: string): string => uuidFrom(`${first}/start`);

export const writeConversation = linkedWriter({
  bodiesOf: eventsOf,
  recordOf: ({ body, id, parent, timestamp }, { after }) => ({
    ...body,
    id,
    timestamp,
    parentId: parent ?? (after ? null : startBefore(id)),
  }),
  opening({ id, timestamp }, { id: sessionId, project }) {
    const about = { sessionId, version: 1, producer: 'baton', copilotVersion: VERSION, startTime: timestamp };
    const data = { ...about, context: { cwd: project } };
    return [{ type: 'session.start', data, id: startBefore(id), timestamp, parentId: null }];
  },
});

const eventOf = (type: string, data: object): object => ({ type, data });
const binary = (type: string, { mediaType, base64 }: Picture): object => ({ type, mimeType: mediaType, data: base64 });

function eventsOf(item: PortableItem): object[] {
  if (item.kind === 'compaction')
    return [eventOf('session.compaction_complete', { success: true, summaryContent: item.summary })];
  if (item.kind === 'image') return [eventOf('user.message', { content: '', attachments: [binary('blob', item)] })];
  if (item.role === 'user') return [eventOf('user.message', { content: item.text })];

  const toolRequests = item.calls.map(({ id, name, input }) => ({
    toolCallId: id,
    name,
    arguments: input,
    type: 'function',
  }));
  const runs = item.calls.flatMap(({ id: toolCallId, name, input, output, failed, images }): object[] => {
    const binaryResultsForLlm = images.length > 0 ? images.map((image) => binary('image', image)) : undefined;
    const outcome = failed ? { error: { message: output } } : { result: { content: output, binaryResultsForLlm } };
    return [
      eventOf('tool.execution_start', { toolCallId, toolName: name, arguments: input }),
      eventOf('tool.execution_complete', { toolCallId, success: !failed, ...outcome }),
    ];
  });
  return [eventOf('assistant.message', { messageId: item.id, content: item.text, toolRequests }), ...runs];
}
