import type { Tally } from '../../base/collections.ts';
import { Scratch } from '../../base/scratch.ts';
import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import { type DeadBranches, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { ancestry, bridge, countRewound, readItems, timed } from '../../session/branch.ts';
import { textOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { endOf } from '../../session/files.ts';
import { isPrompt, typedIn } from './filter.ts';

interface Branch {
  uuids: Set<string>;
  /** The records of live subagents, where they stand in the transcript. */
  subagents: Set<string>;
  /** Whether any record is off the branch, or is a summary, which may be another session's. */
  mayHaveDead: boolean;
  /** Records that some compaction keeps in the model's context. */
  preserved: Set<string>;
  /** For a record that is written again under another parent: the parent of the copy that counts. */
  moved: Map<string, string | undefined>;
}

interface Tree extends Pick<Branch, 'moved'> {
  leaf?: string;
  /** By the latest `last-prompt`. */
  named?: string;
  parents: Map<string, string | undefined>;
  /** Older versions log a subagent inside the transcript. Each of its records, with the last main one before it. */
  inline: Map<string, string | undefined>;
  hasSummary: boolean;
}

const scratch = new Scratch();

/**
 * Its leaf is the newest record on the branch that `last-prompt` names. `visit` sees each record that joins it,
 * and `watch` every record.
 */
function treeOf(log: SessionFile, visit?: (record: Json, uuid: string) => void, watch?: (record: Json) => void): Tree {
  const parents = new Map<string, string | undefined>();
  const repeats = new Map<string, string | undefined>();
  let named: string | undefined;
  let previous: string | undefined;
  let lastRepeat: string | undefined;
  let isSidechainLog: boolean | undefined;
  let hasSummary = false;
  const inline = new Map<string, string | undefined>();
  /** These are written whenever they happen, even below an earlier turn, so they do not say where the session stands. */
  const late = new Set<string>();
  function link(record: Json): void {
    const type = record.text('type');
    if (type === 'last-prompt') named = record.text('leafUuid') ?? named;
    hasSummary ||= type === 'summary';
    const uuid = record.text('uuid');
    if (uuid === undefined) return;
    lastRepeat = parents.has(uuid) ? uuid : undefined;
    if (lastRepeat) return void repeats.set(uuid, record.text('parentUuid'));
    const isSidechain = record.value('isSidechain') === true;
    isSidechainLog ??= isSidechain;
    // Claude Code 2.0 opened a session with a warm-up, which it logged as a subagent's.
    if (isSidechainLog && !isSidechain && log.name === TRANSCRIPT) {
      for (const id of parents.keys()) inline.set(id, undefined);
      parents.clear();
      previous = undefined;
      isSidechainLog = false;
    }
    if (isSidechain !== isSidechainLog) return void inline.set(uuid, previous);
    const isBoundary = record.text('subtype') === 'compact_boundary';
    const logical = (isBoundary && record.text('logicalParentUuid')) || '';
    parents.set(uuid, isBoundary ? (parents.has(logical) ? logical : previous) : record.text('parentUuid'));
    visit?.(record, uuid);
    if (type === 'progress' || record.text('subtype') === 'api_error') late.add(uuid);
    else previous = uuid;
  }
  forEachRecord(log.read(scratch), (record) => {
    // A bad escape in the record must not keep it from either.
    try {
      link(record);
    } finally {
      watch?.(record);
    }
  });

  bridge(parents);
  const moved = followRepeats(parents, repeats);
  // A copy that ends the log is the leaf, like any other record.
  let leaf = lastRepeat && parents.get(lastRepeat) === repeats.get(lastRepeat) ? lastRepeat : previous;
  if (named !== undefined && parents.has(named)) {
    const below = new Set([named]);
    leaf = named;
    for (const [uuid, parent] of parents) {
      if (parent === undefined || !below.has(parent)) continue;
      below.add(uuid);
      if (!late.has(uuid)) leaf = uuid;
    }
  }
  return { leaf, named, moved, parents, inline, hasSummary };
}

/** The record from which the session goes on. A log mostly ends by naming it, and then need not be read through. */
export function leafOf(log: SessionFile): string | undefined {
  const { leaf, named } = treeOf(endOf(log));
  return named !== undefined && leaf === named ? leaf : treeOf(log).leaf;
}

/** The records from the root to the leaf. Rewinds leave others. */
function liveBranch(log: SessionFile, watch?: (record: Json) => void): Branch {
  const compactions = new Map<string, string[]>();
  /** What ties a record to others besides its parent: the reply that it is part of, or the call that it answers. */
  const replies = new Map<string, string>();
  const callers = new Map<string, string>();
  const beside = new Map<string, string>();
  function tie(record: Json, uuid: string): void {
    if (record.get('compactMetadata')) compactions.set(uuid, preservedBy(record));
    const message = record.get('message');
    const reply = message?.text('id');
    if (reply !== undefined) {
      // A local notice or a proxy may use an id again, but not within one turn.
      if (replies.has(reply)) beside.set(uuid, replies.get(reply) as string);
      else replies.set(reply, uuid);
    } else if (isPrompt(record)) replies.clear();
    for (const block of message?.get('content')?.items() ?? []) {
      const [call, caller] = [block.text('id'), callers.get(block.text('tool_use_id') ?? '')];
      if (call !== undefined) callers.set(call, uuid);
      if (caller !== undefined) beside.set(uuid, caller);
      callers.delete(block.text('tool_use_id') ?? '');
    }
  }
  const { leaf, moved, parents, inline, hasSummary } = treeOf(log, tie, watch);
  const uuids = ancestry(parents, leaf);
  // Parallel tool calls and their results hang beside the branch, not on it.
  for (const [uuid, other] of beside) {
    if (!uuids.has(other)) continue;
    for (let id: string | undefined = uuid; id !== undefined && !uuids.has(id); id = parents.get(id)) uuids.add(id);
  }
  const preserved = new Set([...compactions].flatMap(([uuid, kept]) => (uuids.has(uuid) ? kept : [])));
  const subagents = new Set([...inline].flatMap(([uuid, before]) => (uuids.has(before ?? '') ? uuid : [])));
  const mayHaveDead = hasSummary || uuids.size + subagents.size < parents.size + inline.size;
  return { uuids, subagents, mayHaveDead, preserved, moved };
}

/**
 * Claude Code takes the last copy of a record. One that now hangs below its own descendant, as after a compaction,
 * keeps its first place, or all before it would be lost. Returns the records that moved.
 */
function followRepeats(
  parents: Map<string, string | undefined>,
  repeats: Map<string, string | undefined>,
): Branch['moved'] {
  const moved: Branch['moved'] = new Map();
  const places = new Map(repeats.size > 0 ? Array.from(parents.keys(), (uuid, place) => [uuid, place]) : []);
  for (const [uuid, parent] of repeats) {
    if (parent === undefined || parent === parents.get(uuid) || !parents.has(parent)) continue;
    const isLater = Number(places.get(parent)) >= Number(places.get(uuid));
    if (isLater && ancestry(parents, parent).has(uuid)) continue;
    parents.set(uuid, parent);
    moved.set(uuid, parent);
  }
  return moved;
}

const SPOKEN_KEYS = ['message', 'content', 'summary'];

/** Older versions start a log with the titles of other sessions. Those name a leaf that is not here, and go too. */
export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  const idOf = (record: Json): string | undefined => record.text('uuid') ?? record.text('leafUuid');
  // Bookkeeping hangs beside the branch in any session, so only these count.
  const speaking: string[] = [];
  const prompts = new Set<string>();
  const { uuids, subagents, preserved, mayHaveDead } = liveBranch(log, (record) => {
    const id = idOf(record);
    if (id === undefined) return;
    if (SPOKEN_KEYS.some((key) => record.get(key)) || itemsOf(record, []).length > 0) speaking.push(id);
    if (isPrompt(record) && record.value('isSidechain') !== true) prompts.add(id);
  });
  const isDead = (id: string | undefined): boolean =>
    id !== undefined && !uuids.has(id) && !subagents.has(id) && !preserved.has(id);
  if (!mayHaveDead || !speaking.some(isDead)) return undefined;
  return { turns: [...prompts].filter(isDead).length, prune: () => (record) => !isDead(idOf(record)) };
}

function preservedBy(record: Json): string[] {
  const uuids = record.get('compactMetadata')?.get('preservedMessages')?.get('uuids');
  return uuids?.items().flatMap((uuid) => uuid.string() ?? []) ?? [];
}

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const { uuids, preserved, moved } = liveBranch(log);
  const done = new Set<string>();
  const preservedItems = new Map<string, Item[]>();
  let kept: Item[] = [];

  function read(record: Json): Item[] | undefined {
    const uuid = record.text('uuid');
    if (uuid === undefined || done.has(uuid)) return undefined;
    if (moved.has(uuid) && moved.get(uuid) !== record.text('parentUuid')) return undefined;
    if (!uuids.has(uuid)) {
      if (leftOut && record.value('isSidechain') !== true) countRewound(itemsOf(record, []), leftOut);
      return undefined;
    }
    done.add(uuid);
    if (record.get('compactMetadata')) kept = preservedBy(record).flatMap((id) => preservedItems.get(id) ?? []);
    const items = timed(itemsOf(record, kept), record, uuid);
    if (preserved.has(uuid)) preservedItems.set(uuid, items);
    return items;
  }

  return readItems(log, read, leftOut);
}

function itemsOf(record: Json, kept: Item[]): Item[] {
  const type = record.text('type');
  const attachment = record.get('attachment');
  if (attachment?.text('type') === 'queued_command') {
    const prompt = attachment.get('prompt');
    if ((attachment.text('commandMode') ?? 'prompt') !== 'prompt') return [noticeOf(textOf(prompt))];
    return [
      { kind: 'message', role: 'user', text: textOf(prompt) },
      ...(prompt?.items() ?? []).flatMap((block) => attachedIn(block, 'user')),
    ];
  }
  if (record.text('subtype') === 'local_command') {
    return [{ kind: 'note', label: 'local command', text: record.text('content') ?? '' }];
  }
  const content = record.get('message')?.get('content');
  if (!content || (type !== 'user' && type !== 'assistant')) return [];
  if (record.value('isCompactSummary')) return [{ kind: 'compaction', summary: textOf(content), kept }];

  const isOwn = type === 'user' ? record.value('isMeta') : record.get('message')?.text('model') === '<synthetic>';
  function said(text: Json): Item {
    const words = isOwn ? '' : type === 'user' ? typedIn(text) : text.string();
    return words ? { kind: 'message', role: type as 'user' | 'assistant', text: words } : noticeOf(text.string() ?? '');
  }
  if (content.isString) return [said(content)];
  return content.items().flatMap((block) => {
    const text = block.get('text');
    return text?.isString ? [said(text)] : blockItems(block, record);
  });
}

function noticeOf(text: string): Item {
  const note: Item = { kind: 'note', label: 'notice', text };
  const inTag = (name: string): string | undefined =>
    new RegExp(`<${name}>([\\s\\S]*)</${name}>`).exec(text)?.[1].trim();
  if (text.startsWith('<task-notification') && inTag('result')) return { ...note, isReport: true };
  if (text.startsWith('<bash-')) return { ...note, carriedAs: 'user_shell_command' };
  const words = text.startsWith('<command-') && inTag('command-args');
  return words ? { ...note, typed: `${inTag('command-name')} ${words}` } : note;
}

function blockItems(block: Json, record: Json): Item[] {
  switch (block.text('type')) {
    case 'thinking':
    case 'redacted_thinking':
      return [{ kind: 'reasoning', text: block.text('thinking') ?? '' }];
    case 'image':
    case 'document':
      return attachedIn(block, 'user');
    case 'tool_use':
    case 'server_tool_use':
      return [
        { kind: 'call', id: block.text('id') ?? '', name: block.text('name') ?? '', input: block.value('input') },
      ];
    case 'tool_result': {
      const details = record.get('toolUseResult');
      const agentId = details?.text('agentId');
      const [text, plan] = [textOf(block.get('content')), details?.text('plan')];
      const result: Item = {
        kind: 'result',
        id: block.text('tool_use_id') ?? '',
        text: plan && !text.includes(plan.trim()) ? `${text}\n\n## Approved Plan:\n${plan}` : text,
        failed: block.value('is_error') === true,
        diff: diffIn(details),
        subagent: agentId && `subagents/agent-${agentId}.jsonl`,
      };
      return [result, ...(block.get('content')?.items() ?? []).flatMap((part) => attachedIn(part, 'tool'))];
    }
    case 'web_search_tool_result': {
      const pages = (block.get('content')?.items() ?? []).map((page) => `${page.text('title')} ${page.text('url')}`);
      return [{ kind: 'result', id: block.text('tool_use_id') ?? '', text: pages.join('\n'), failed: false }];
    }
    default:
      return [{ kind: 'note', label: block.text('type') ?? 'content', text: '' }];
  }
}

/** An image or a document, which is given as its bytes, as text or by its address. */
function attachedIn(block: Json, role: 'user' | 'tool'): Item[] {
  const type = block.text('type');
  const source = type === 'image' || type === 'document' ? block.get('source') : undefined;
  if (!type || !source) return [];
  const [mediaType, data] = [source.text('media_type'), source.text('data')];
  const isText = source.text('type') === 'text';
  if (mediaType && data && !isText) return [{ kind: 'image', role, mediaType, base64: data }];
  const address = source.text('url') ?? source.text('file_id');
  const parts = [block.text('title'), block.text('context'), address, data, textOf(source.get('content'))];
  return [{ kind: 'note', label: address ? `${type} by address` : type, text: parts.filter(Boolean).join('\n\n') }];
}

function diffIn(details: Json | undefined): string | undefined {
  const lines = (details?.get('structuredPatch')?.items() ?? []).flatMap((hunk) => [
    `@@ -${hunk.value('oldStart')},${hunk.value('oldLines')} +${hunk.value('newStart')},${hunk.value('newLines')} @@`,
    ...(hunk.get('lines')?.items() ?? []).map((line) => line.string()),
  ]);
  return lines.length > 0 ? lines.join('\n') : undefined;
}
