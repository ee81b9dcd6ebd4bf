import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import type { Format, SessionFile } from '../../session/adapter.ts';
import { ancestry, bridge, treeReader } from '../../session/branch.ts';
import { fromDataUrl, imageItems, inputOf, toDataUrl } from '../../session/content.ts';
import type { Item, PortableItem } from '../../session/conversation.ts';
import { lastIn } from '../../session/note.ts';
import { referencesByName } from '../../session/pruning.ts';
import { type Dialect, FILE_ARGS } from '../../session/tools.ts';
import { linkedWriter, titleAtEnd } from '../../session/writing.ts';
import { resultParts } from './blobs.ts';
import { filterSession } from './filter.ts';
import {
  CONVERSATION,
  isConversation,
  isPrompt,
  isSeparator,
  LINKS,
  partOf,
  RESULTS,
  SUMMARY_MARK,
  TITLE_KEYS,
  textOf,
  typedText,
} from './records.ts';

const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'Bash', lacks: ['directory'] },
    { tool: 'read', name: 'Read', args: FILE_ARGS },
    { tool: 'write', name: 'Write', args: FILE_ARGS },
    { tool: 'edit', name: 'Edit', args: FILE_ARGS },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    { tool: 'todo', name: 'TodoWrite' },
    { tool: 'addTodo', name: 'TaskCreate', args: { content: 'subject' } },
    { tool: 'updateTodo', name: 'TaskUpdate', args: { id: 'taskId', content: 'subject' } },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
  ],
};

function liveBranch(log: SessionFile): Set<string> {
  const calls = new Map<string | undefined, string>();
  const results: [id: string, caller: string | undefined][] = [];
  const parents = new Map<string, string | undefined>();
  let leaf: string | undefined;
  forEachRecord(log.read(), (record) => {
    const id = record.text('id');
    if (id === undefined) return;
    if (!parents.has(id)) parents.set(id, record.text('parentId') ?? record.text('logicalParentId'));
    // Titles and snapshots have ids too, and hang on no branch.
    if (isConversation(record)) leaf = id;
    const type = record.text('type') ?? '';
    if (type === 'function_call') calls.set(record.text('callId'), id);
    if (RESULTS.has(type)) results.push([id, calls.get(record.text('callId'))]);
  });
  const live = ancestry(bridge(parents), leaf);
  // The results of parallel calls may hang beside the branch.
  for (const [id, caller] of results) if (caller !== undefined && live.has(caller)) live.add(id);
  return live;
}

function itemsOf(record: Json): Item[] {
  const [type = '', id = ''] = [record.text('type'), record.text('callId')];
  if (type === 'message') return messageItems(record);
  if (type === 'reasoning') return [{ kind: 'reasoning', text: textOf(record.get('rawContent')) }];
  if (type === 'function_call') {
    return [{ kind: 'call', id, name: record.text('name') ?? '', input: inputOf(record.text('arguments')) }];
  }
  if (!RESULTS.has(type)) return [];
  const details = record.get('providerData')?.get('toolResult');
  const agentId = details?.get('subAgent')?.text('sessionId');
  const parts = resultParts(record, '"image_url"') as ({ text?: string; image_url?: { url?: string } } | null)[];
  const images = parts.flatMap((part) => imageItems('tool', fromDataUrl(part?.image_url?.url)));
  const text = images.length > 0 ? parts.flatMap((part) => part?.text ?? []).join('\n') : textOf(record.get('output'));
  const failed = (record.text('status') ?? 'completed') !== 'completed' || Boolean(details?.value('error'));
  return [{ kind: 'result', id, text, failed, subagent: agentId && `subagents/${agentId}.jsonl` }, ...images];
}

function messageItems(record: Json): Item[] {
  if (isSeparator(record)) return [{ kind: 'compaction', summary: 'The conversation was cleared here.', kept: [] }];
  const part = partOf(record);
  const text = part === 'prompt' ? typedText(record) : textOf(record.get('content'));
  if (part === 'notice') return [{ kind: 'note', label: 'notice', text }];
  if (part === 'summary') {
    const summary = text.replace(/<\/?(cb_summary|conversation_history_summary|summary)\b[^<>]*>/gi, '').trim();
    return [{ kind: 'compaction', summary, kept: [] }];
  }
  const said: Item[] = text ? [{ kind: 'message', role: part === 'prompt' ? 'user' : 'assistant', text }] : [];
  const blocks = record.get('content')?.items() ?? [];
  return [...said, ...blocks.flatMap((block) => imageItems('user', fromDataUrl(block.text('image'))))];
}

function titleRecord(customTitle: string, timestamp: number, sessionId: string, cwd: string): object {
  return { timestamp, type: 'custom-title', customTitle, sessionId, cwd };
}

const writeConversation = linkedWriter({
  bodiesOf,
  recordOf({ body, id, parent, time }, { id: sessionId, project: cwd }) {
    return { id, parentId: parent ?? undefined, timestamp: time, ...body, sessionId, cwd };
  },
  leafOf: (log) => [...liveBranch(log)][0],
  closing: ({ time }, { id, project, title }) => [titleRecord(title, time, id, project)],
});

function bodiesOf(item: PortableItem): object[] {
  const fromUser = (block: object): object[] => [{ type: 'message', role: 'user', content: [block] }];
  if (item.kind === 'image') return fromUser({ type: 'input_image', image: toDataUrl(item.mediaType, item.base64) });
  if (item.kind === 'compaction') {
    const [summary] = fromUser({ type: 'input_text', text: `<cb_summary>\n${item.summary}\n</cb_summary>` });
    // The engine's 2.117 goes by the tag, and its 2.192 only by these flags.
    return [{ ...summary, providerData: { isCompacted: true, isSummary: true } }];
  }
  // A prompt that only mentions the mark would hide all before it. A space inside makes it plain text.
  if (item.role === 'user')
    return fromUser({ type: 'input_text', text: item.text.replace(new RegExp(SUMMARY_MARK, 'gi'), '$& ') });
  const said = {
    type: 'message',
    role: 'assistant',
    status: 'completed',
    content: [{ type: 'output_text', text: item.text }],
  };
  const calls = item.calls.flatMap(({ id: callId, name, input, output, failed }) => [
    { type: 'function_call', callId, name, arguments: JSON.stringify(input) },
    {
      type: 'function_call_result',
      callId,
      name,
      status: failed ? 'incomplete' : 'completed',
      output: { type: 'text', text: output },
    },
  ]);
  return item.text ? [said, ...calls] : calls;
}

const isTitle = (record: Json): boolean => TITLE_KEYS.has(record.text('type') ?? '');

export const format: Format = {
  filter: filterSession,
  vocabulary: {
    kindOf: (record) => record.text('type'),
    known: new Set([...CONVERSATION, ...TITLE_KEYS.keys(), 'reasoning', 'file-history-snapshot']),
  },
  identify: () => (record) =>
    isConversation(record) ? ['type', 'id', 'callId'].map((key) => record.text(key)).join('/') : undefined,
  ...treeReader({ links: LINKS, isPrompt, isSessionWide: isTitle }, liveBranch, itemsOf),
  referencesTo: referencesByName,
  dialect,
  writeConversation,

  cut: {
    links: LINKS,
    isTitle,
    isSummary: (record) => record.text('type') === 'message' && partOf(record) === 'summary',
  },

  writeNote: (log, { text, id, sessionId, project, time }) => [
    {
      id,
      parentId: lastIn(log, (record) => (isConversation(record) ? record.text(LINKS.id) : undefined)),
      timestamp: time,
      type: 'message',
      role: 'user',
      content: [{ type: 'input_text', text }],
      providerData: { isMeta: true },
      sessionId,
      cwd: project,
    },
  ],

  writeTitle: titleAtEnd((_log, { text, time, sessionId, project }) => titleRecord(text, time, sessionId, project)),
};
