import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import { editRecords, firstRecord } from '../../jsonl/records.ts';
import type { Addition, DeadBranches, Format, SessionFile } from '../../session/adapter.ts';
import { lastBranch, offBranch, readBranch, timed } from '../../session/branch.ts';
import { callIn, imageItems, textBlock, textOf } from '../../session/content.ts';
import type { FinishedCall, Item, Picture, PortableItem } from '../../session/conversation.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { lastNamed } from '../../session/note.ts';
import { patchForEdits } from '../../session/patches.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { linkedWriter, titleAtEnd } from '../../session/writing.ts';
import { filterSession, identify, isAside, NO_MODEL } from './filter.ts';
import { LINKS, SUBAGENTS } from './layout.ts';

function readConversation(stored: SessionFile, leftOut?: Tally): Iterable<Item> {
  const log = withLinks(stored);
  const keptFrom = new Set<string | undefined>();
  const edits: { id: string; target?: string; line: Buffer }[] = [];
  const branch = lastBranch(log, LINKS, (record, id) => {
    const type = record.text('type');
    if (type === 'compaction') keptFrom.add(record.text('firstKeptEntryId'));
    if (type === 'context_edit') edits.push({ id, target: record.text('targetId'), line: Buffer.from(record.raw) });
  });
  const liveEdits = new Map(edits.filter(({ id }) => branch.has(id)).map(({ target, line }) => [target, line]));
  /** The entries that a compaction to come may keep. */
  let held: { id: string; items: Item[] }[] = [];

  function read(record: Json, id: string): Item[] {
    if (record.text('type') === 'compaction') {
      const start = held.findIndex((entry) => entry.id === record.text('firstKeptEntryId'));
      const kept = start < 0 ? [] : held.slice(start);
      held = keptFrom.has(id) ? [...kept, { id, items: [] }] : kept;
      return [{ kind: 'compaction', summary: record.text('summary') ?? '', kept: kept.flatMap(({ items }) => items) }];
    }
    const body = record.get('message') ?? record;
    const edit = liveEdits.get(id);
    const items = edit ? edited(body, edit) : itemsOf(body, body.get('content'));
    if (held.length > 0 || keptFrom.has(id)) held.push({ id, items: timed(items, record) });
    return items;
  }

  function readDead(record: Json): Item[] {
    const body = record.get('message');
    return body ? itemsOf(body, body.get('content')) : [];
  }

  return readBranch(log, { links: LINKS, branch, leftOut }, read, readDead);
}

function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  return offBranch(log, lastBranch(log, LINKS), {
    links: LINKS,
    isPrompt: (record) => record.get('message')?.text('role') === 'user',
    isSessionWide: (record) => /^(session|session_info)$/.test(record.text('type') ?? ''),
  });
}

/** The first format is a plain list, which pi links when it loads one. */
function withLinks(log: SessionFile): SessionFile {
  if (firstRecord(log.read(), (header) => Number(header.value('version')) >= 2)) return log;
  function* read(): Generator<Buffer> {
    let position = 0;
    for (const batch of log.read()) {
      yield editRecords(batch, (record) => {
        record.set('parentId', String(position - 1));
        record.set('id', String(position++));
        if (record.get('firstKeptEntryIndex')) record.set('firstKeptEntryId', `${record.value('firstKeptEntryIndex')}`);
      });
    }
  }
  return { name: log.name, read };
}

/** The entry as a `context_edit` leaves it for the model. */
function edited(body: Json, edit: Buffer): Item[] {
  const read = (record: Json): Item[] | undefined => {
    const content = record.get('replacement')?.get('content');
    return content && itemsOf(body, content);
  };
  return firstRecord([edit], read) ?? [];
}

function itemsOf(body: Json, content: Json | undefined): Item[] {
  const role = body.text('role') ?? body.text('type');
  switch (role) {
    case 'user':
    case 'assistant': {
      const error = body.text('errorMessage');
      const said: Item[] = content?.isString
        ? [{ kind: 'message', role, text: textOf(content) }]
        : (content?.items() ?? []).flatMap((block) => blockItems(block, role));
      return error ? [...said, { kind: 'note', label: 'error', text: error }] : said;
    }
    case 'toolResult': {
      const result: Item = {
        kind: 'result',
        id: body.text('toolCallId') ?? '',
        text: textOf(content),
        failed: body.value('isError') === true,
        diff: body.get('details')?.text('patch'),
      };
      return [result, ...(content?.items() ?? []).flatMap((block) => imageIn(block, 'tool'))];
    }
    case 'bashExecution': {
      const text = `${body.text('command')}\n${body.text('output') ?? ''}`;
      const carriedAs = body.value('excludeFromContext') ? undefined : 'user_shell_command';
      return [{ kind: 'note', label: 'local command', text, carriedAs }];
    }
    case 'branch_summary':
      return [{ kind: 'note', label: 'branch summary', text: body.text('summary') ?? '', carriedAs: 'branch_summary' }];
    case 'custom':
    case 'custom_message':
      return content ? [{ kind: 'note', label: body.text('customType') ?? 'extension', text: textOf(content) }] : [];
    default:
      return [];
  }
}

function blockItems(block: Json, role: 'user' | 'assistant'): Item[] {
  switch (block.text('type')) {
    case 'text':
      return [{ kind: 'message', role, text: block.text('text') ?? '' }];
    case 'thinking':
      return [{ kind: 'reasoning', text: block.text('thinking') ?? '' }];
    case 'toolCall':
      return [callIn(block, 'id', 'name', 'arguments')];
    default:
      return imageIn(block, 'user');
  }
}

const imageIn = (block: Json, role: 'user' | 'tool'): Item[] =>
  imageItems(role, { mediaType: block.text('mimeType'), base64: block.text('data') });

const sharedEdit = (edit: Record<string, unknown>) => ({ old: edit.oldText, new: edit.newText });

const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', lacks: ['directory', 'description'] },
    { tool: 'read', name: 'read' },
    { tool: 'write', name: 'write' },
    {
      tool: 'edit',
      name: 'edit',
      args: { old: 'oldText', new: 'newText' },
      lacks: ['all'],
      read: ({ edits, ...input }) => (Array.isArray(edits) && edits.length === 1 ? { ...input, ...edits[0] } : input),
      write: ({ path, oldText, newText }) => ({ path, edits: [{ oldText, newText }] }),
    },
    {
      tool: 'patch',
      name: 'edit',
      isOnlyRead: true,
      read: ({ path, edits }) => ({ patch: patchForEdits(path, eachOf(edits, sharedEdit)) }),
    },
    { tool: 'search', name: 'grep', args: { include: 'glob' } },
    { tool: 'find', name: 'find' },
  ],
};

const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const REPLY = {
  api: 'openai-completions',
  ...NO_MODEL,
  usage: { ...NO_TOKENS, totalTokens: 0, cost: { ...NO_TOKENS, total: 0 } },
};

const writeConversation = linkedWriter({
  bodiesOf,
  recordOf: ({ body, id, parent, timestamp }) => ({ ...body, id, parentId: parent, timestamp }),
  leafOf: (log) => lastNamed(log, identify()),
  opening: ({ timestamp }, { id, project, title }) => [
    { type: 'session', version: 3, id, timestamp, cwd: project },
    { type: 'session_info', id: '00000000', parentId: null, timestamp, name: title },
  ],
});

function bodiesOf(item: PortableItem): object[] {
  if (item.kind === 'compaction') {
    return [{ type: 'compaction', summary: item.summary, firstKeptEntryId: item.id, tokensBefore: 0 }];
  }
  const entry = (message: object): object => ({ type: 'message', message: { ...message, timestamp: item.time } });
  if (item.role === 'user')
    return [entry({ role: 'user', content: [item.kind === 'image' ? imageBlock(item) : textBlock(item.text)] })];
  const calls = item.calls.map(({ id, name, input }) => ({ type: 'toolCall', id, name, arguments: input }));
  const content = item.text ? [textBlock(item.text), ...calls] : calls;
  const reply = { role: 'assistant', content, ...REPLY, stopReason: calls.length > 0 ? 'toolUse' : 'stop' };
  return [reply, ...item.calls.map(resultOf)].map(entry);
}

function resultOf({ id, name, output, failed, images }: FinishedCall): object {
  const content = [textBlock(output), ...images.map(imageBlock)];
  return { role: 'toolResult', toolCallId: id, toolName: name, content, isError: failed };
}

const imageBlock = ({ mediaType, base64 }: Picture): object => ({ type: 'image', data: base64, mimeType: mediaType });

const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('message')?.text('role') ?? record.text('type'),
  known: words(`
    session message user assistant toolResult bashExecution system hookMessage thinking_level_change model_change
    usage compaction branch_summary custom label session_info custom_message context_edit
  `),
};

/** A log in the first format has no ids, and takes entries without. */
function entryAfter(log: SessionFile, { id, sessionId, time }: Addition): object {
  const [leaf] = lastBranch(log, LINKS);
  const links = leaf !== undefined && leaf !== sessionId && { id: id.slice(0, 8), parentId: leaf };
  return { ...links, timestamp: new Date(time).toISOString() };
}

export const format: Format = {
  promptState: /^(message\.message|compaction\.systemMessage)\.(sections|content)(\.|$)/,
  filter: filterSession,
  vocabulary,
  // An extension names a run's folder, or its log, in the result that it gives.
  referencesTo: ({ name }) => (name.startsWith(SUBAGENTS) ? [name.split('/')[1].replace(/\.jsonl$/, '')] : undefined),
  identify,
  findDeadBranches,
  dialect,
  readConversation,
  writeConversation,

  cut: {
    links: LINKS,
    isHeader: (record) => record.text('type') === 'session',
    isTitle: isAside,
    isSummary: (record) => /^(compaction|branch_summary|context_edit)$/.test(record.text('type') ?? ''),
  },

  /** As an extension's hidden message, which the filter drops. */
  writeNote: (log, note) => [
    { type: 'custom_message', ...entryAfter(log, note), customType: 'baton.note', content: note.text, display: false },
  ],

  writeTitle: titleAtEnd((log, title) => ({ type: 'session_info', ...entryAfter(log, title), name: title.text })),
};
