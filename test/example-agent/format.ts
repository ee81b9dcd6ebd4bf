import type { Json } from '../../src/jsonl/json.ts';
import type { RecordFilter } from '../../src/jsonl/records.ts';
import { type FilterContext, type Format, TRANSCRIPT } from '../../src/session/adapter.ts';
import { readItems, timed } from '../../src/session/branch.ts';
import { callIn, imageItems } from '../../src/session/content.ts';
import type { Item, Picture, PortableItem } from '../../src/session/conversation.ts';
import { keepsReasoning, leaveOut, reasons } from '../../src/session/counts.ts';
import { allowFiles, keysByKind } from '../../src/session/filtering.ts';
import { referencesByName } from '../../src/session/pruning.ts';
import { linkedWriter, titleAtEnd } from '../../src/session/writing.ts';

// A log is a header and then a flat list of records, each with a `type`, an `id` and a `timestamp`.

export const VERSION = '1.0.0';

/** What counts as the conversation. Whatever is not named here is left out. */
const KEYS = keysByKind('type id timestamp', {
  session: 'sessionId cwd version',
  title: 'text',
  prompt: 'text images',
  thought: 'text signature',
  reply: 'text calls',
  result: 'call text failed images',
  summary: 'text',
});

const reasonFor = reasons('other records', [/^mode$/, 'permission and mode settings']);

export const isHeader = (record: Json): boolean => record.text('type') === 'session';
export const isTitle = (record: Json): boolean => record.text('type') === 'title';

function filterLog(context: FilterContext, name: string): RecordFilter {
  return (record) => {
    const type = record.text('type') ?? '';
    // baton's own note, which must not travel on.
    if (type === 'context') return false;
    const keys = KEYS.get(type);
    if (!keys) return context.state || leaveOut(context, reasonFor(type));
    if (type === 'thought' && !keepsReasoning(context)) return false;
    if (type === 'prompt' && name === TRANSCRIPT) context.kept.add('turns');
    context.kept.add('images', record.get('images')?.items().length ?? 0);
    if (!context.state) record.keepKeys(keys);
    return true;
  };
}

function itemsOf(record: Json): Item[] {
  const text = record.text('text') ?? '';
  const said = (role: 'user' | 'assistant'): Item[] => (text ? [{ kind: 'message', role, text }] : []);
  switch (record.text('type')) {
    case 'prompt':
      return [...said('user'), ...imagesIn(record, 'user')];
    case 'thought':
      return [{ kind: 'reasoning', text }];
    case 'reply':
      return [...said('assistant'), ...(record.get('calls')?.items() ?? []).map(callOf)];
    case 'result': {
      const failed = record.value('failed') === true;
      return [{ kind: 'result', id: record.text('call') ?? '', text, failed }, ...imagesIn(record, 'tool')];
    }
    case 'summary':
      return [{ kind: 'compaction', summary: text, kept: [] }];
    default:
      return [];
  }
}

const callOf = (call: Json): Item => callIn(call, 'id', 'name', 'input');

function imagesIn(record: Json, role: 'user' | 'tool'): Item[] {
  const images = record.get('images')?.items() ?? [];
  return images.flatMap((image) => imageItems(role, { mediaType: image.text('mimeType'), base64: image.text('data') }));
}

const imageOf = ({ mediaType, base64 }: Picture): object => ({ mimeType: mediaType, data: base64 });

function bodiesOf(item: PortableItem): object[] {
  if (item.kind === 'compaction') return [{ type: 'summary', text: item.summary }];
  if (item.kind === 'image') return [{ type: 'prompt', images: [imageOf(item)] }];
  if (item.role === 'user') return [{ type: 'prompt', text: item.text }];
  const calls = item.calls.map(({ id, name, input }) => ({ id, name, input }));
  const results = item.calls.map(({ id, output, failed, images }) => {
    return { type: 'result', call: id, text: output, failed, images: images.map(imageOf) };
  });
  return [{ type: 'reply', text: item.text, calls }, ...results];
}

export const format: Format = {
  filter: allowFiles([TRANSCRIPT, filterLog], [/^subagents\/[\w-]+\.jsonl$/, filterLog]),
  vocabulary: {
    kindOf: (record) => record.text('type'),
    versionOf: (record) => record.text('version'),
    known: new Set([...KEYS.keys(), 'mode', 'context']),
  },
  // A title on one side only is no difference between two copies.
  identify: () => (record) => (isHeader(record) || isTitle(record) ? undefined : record.text('id')),
  referencesTo: referencesByName,
  readConversation: (log, leftOut) =>
    readItems(log, (record) => timed(itemsOf(record), record, record.text('id')), leftOut),
  writeConversation: linkedWriter({
    bodiesOf,
    recordOf: ({ body, id, timestamp }) => ({ ...body, id, timestamp }),
    opening: ({ timestamp }, { id, project }) => [
      { type: 'session', sessionId: id, cwd: project, version: VERSION, timestamp },
    ],
    closing: ({ timestamp }, { title }) => [{ type: 'title', text: title, timestamp }],
  }),
  dialect: {
    continues: true,
    tools: [
      { tool: 'shell', name: 'run', lacks: ['description'] },
      { tool: 'read', name: 'view' },
      { tool: 'write', name: 'create' },
      { tool: 'edit', name: 'replace', args: { old: 'before', new: 'after' } },
    ],
  },
  cut: { isHeader, isTitle, isSummary: (record) => record.text('type') === 'summary' },
  writeNote: (_log, { text, id, time }) => [{ type: 'context', id, timestamp: new Date(time), text }],
  writeTitle: titleAtEnd((_log, { text, time }) => ({ type: 'title', timestamp: new Date(time), text })),
};
