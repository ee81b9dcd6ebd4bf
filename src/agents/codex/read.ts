import type { Tally } from '../../base/collections.ts';
import { isSettings, type Settings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { readItems, timed } from '../../session/branch.ts';
import { fromDataUrl, inputOf, textOf } from '../../session/content.ts';
import type { Item, ToolResult } from '../../session/conversation.ts';
import { SEALED_SUMMARY } from '../../session/steps.ts';
import { subagentFile } from './layout.ts';
import { groupStartedBy, isImageTag, isSealedCompaction, isSummaryDraft, partKinds, reviewAskedIn } from './records.ts';

type Outcome = Partial<Pick<ToolResult, 'failed' | 'diff' | 'subagent'>>;

/** Reads what the model saw. The events beside that add what only the person saw, such as diffs. */
export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const outcomes = new Map<string, Outcome>();
  let ownStart = 0;
  // The filter drops the model's copy of its reasoning, and keeps the one that was shown.
  let isReasoningShown = false;
  // Newer versions repeat a review's findings as a reply.
  let findings: string | undefined;
  const prompts = new RecentPrompts();

  function read(record: Json): Item[] {
    const [type, payload] = [record.text('type'), record.get('payload')];
    if (!payload) return [];
    // A subagent's rollout may start with a copy of its parent's context.
    if (type === 'session_meta') ownStart ||= Number(payload.value('subagent_history_start_ordinal')) || 0;
    if (ownStart > 0 && Number(record.value('ordinal')) < ownStart) return [];
    if (type === 'compacted') return [compactionIn(payload, prompts.items)];
    if (type === 'event_msg') {
      const event = payload.get('item') ?? payload;
      const typed = reviewAskedIn(event);
      if (typed) return [{ kind: 'note', label: 'command', text: typed, typed }];
      const text = shownReasoning(event);
      isReasoningShown ||= text !== undefined;
      if (text !== undefined) return [{ kind: 'reasoning', text }];
      const outcome = outcomeIn(event);
      if (outcome) outcomes.set(event.text('call_id') ?? event.text('id') ?? '', outcome);
    }
    if (type !== 'response_item' || isSummaryDraft(record)) return [];
    const [role, said] = [payload.text('role'), (): string => textOf(payload.get('content'))];
    const repeatsFindings = findings && role === 'assistant' && unspaced(said()) === unspaced(findings);
    const isRepeat = repeatsFindings || (isReasoningShown && payload.text('type') === 'reasoning');
    isReasoningShown = false;
    findings = role === 'user' ? findingsIn(said()) : undefined;
    const items = isRepeat ? [] : itemsOf(payload, outcomes);
    if (role === 'user') prompts.add(items);
    return items;
  }

  let group: string | undefined;
  function named(record: Json): Item[] {
    group = groupStartedBy(record) ?? group;
    return timed(read(record), record, group);
  }

  return readItems(log, named, leftOut);
}

/** Where a compaction lists no history, as in early versions, Codex keeps about 20,000 tokens of the latest prompts. */
const KEPT_PROMPT_LENGTH = 80_000;

class RecentPrompts {
  readonly items: (Item & { text: string })[] = [];
  #length = 0;

  add(items: Item[]): void {
    for (const item of items) {
      if (item.kind !== 'message' || item.role !== 'user') continue;
      this.items.push(item);
      this.#length += item.text.length;
    }
    while (this.#length > KEPT_PROMPT_LENGTH) this.#length -= this.items.shift()?.text.length ?? 0;
  }
}

const unspaced = (text: string): string => text.replace(/\s+/g, '');

/** Codex gives its model the reviewer's findings as a user message. Those of an interrupted review are "None.". */
function findingsIn(text: string): string | undefined {
  const results = /^<user_action>.*?<results>(.*)<\/results>/s.exec(text)?.[1].trim();
  return results === 'None.' ? undefined : results;
}

function itemsOf(item: Json, outcomes: Map<string, Outcome>): Item[] {
  const type = item.text('type') ?? '';
  const id = item.text('call_id') ?? item.text('id') ?? '';
  if (type === 'message') return messageIn(item);
  if (type === 'reasoning') return [{ kind: 'reasoning', text: textOf(item.get('summary')) }];
  if (type === 'agent_message') {
    return [
      { kind: 'note', label: `message from ${item.text('author')}`, text: textOf(item.get('content')), isReport: true },
    ];
  }
  if (type.endsWith('_call')) {
    const json = item.text('arguments');
    const input = (json === undefined ? json : inputOf(json)) ?? item.value('input') ?? item.value('action') ?? {};
    const call: Item = { kind: 'call', id, name: item.text('name') ?? type.slice(0, -'_call'.length), input };
    // OpenAI's servers run these, and the item holds all that is known of the outcome.
    if (type !== 'web_search_call' && type !== 'image_generation_call') return [call];
    return [
      call,
      { kind: 'result', id, text: item.text('revised_prompt') ?? '', failed: item.text('status') === 'failed' },
    ];
  }
  if (!type.endsWith('_output')) return [];
  const output = item.get('output');
  const text = textOf(output);
  const failed = /^(Process exited with code|Exit code:) -?[1-9]/m.test(text.slice(0, 200));
  const result: Item = { kind: 'result', id, text, failed, ...outcomes.get(id) };
  outcomes.delete(id);
  return [result, ...(output?.items() ?? []).flatMap((part) => imageIn(part, 'tool'))];
}

function messageIn(message: Json): Item[] {
  const [role, content] = [message.text('role'), message.get('content')];
  if (role === 'assistant') return [{ kind: 'message', role, text: textOf(content) }];
  if (role !== 'user') return [{ kind: 'note', label: 'context', text: textOf(content) }];
  const kinds = partKinds(message);
  return (content?.items() ?? []).flatMap((part, index): Item[] => {
    const text = part.text('text');
    if (text === undefined) return imageIn(part, role);
    const findings = findingsIn(text);
    if (findings) return [{ kind: 'message', role: 'assistant', text: findings }];
    if (kinds[index] === 'notice' && text.startsWith('<user_shell_command>'))
      return [{ kind: 'note', label: 'notice', text, carriedAs: 'user_shell_command' }];
    const isReport = text.startsWith('<subagent_notification>');
    if (kinds[index] !== 'typed') return [{ kind: 'note', label: kinds[index], text, ...(isReport && { isReport }) }];
    return isImageTag(text) ? [] : [{ kind: 'message', role, text }];
  });
}

function compactionIn(compaction: Json, prompts: Item[]): Item {
  const listed = compaction.get('replacement_history');
  const history = listed?.items() ?? [];
  // No one else can read such a summary, so the turns before it still count.
  if (history.some(isSealedCompaction)) return { kind: 'note', label: SEALED_SUMMARY, text: '' };
  const items = listed?.isArray ? history.flatMap((item) => itemsOf(item, new Map())) : prompts;
  const summary = compaction.text('message') ?? '';
  const kept = items.filter(
    (item) => item.kind !== 'note' && !('text' in item && summary && item.text.endsWith(summary)),
  );
  return { kind: 'compaction', summary, kept };
}

function shownReasoning(event: Json): string | undefined {
  const type = event.text('type');
  if (type === 'agent_reasoning') return event.text('text');
  return type === 'Reasoning' ? textOf(event.get('summary_text')) : undefined;
}

function outcomeIn(event: Json): Outcome | undefined {
  const subagent = event.text('agent_thread_id') ?? event.get('receiver_thread_ids')?.items()[0]?.string();
  if (subagent) return { subagent: subagentFile(subagent) };
  const status = event.text('status');
  if (status === undefined) return undefined;
  return { failed: status === 'failed' || status === 'declined', diff: diffOf(event.value('changes')) };
}

function diffOf(changes: unknown): string | undefined {
  if (!isSettings(changes)) return undefined;
  const files = Object.entries(changes).map(([path, change]) => {
    const fields: Settings = isSettings(change) ? change : {};
    const { type, unified_diff, content = '', move_path } = fields;
    const lines = String(content).replace(/\n$/, '').split('\n');
    const whole = content ? lines.map((line) => `${type === 'delete' ? '-' : '+'}${line}`).join('\n') : '';
    return `--- ${path}\n+++ ${move_path ?? path}\n${String(unified_diff ?? whole).replace(/\n$/, '')}`;
  });
  return files.join('\n');
}

function imageIn(part: Json, role: 'user' | 'tool'): Item[] {
  const url = part.text('image_url');
  const image = fromDataUrl(url);
  if (image) return [{ kind: 'image', role, ...image }];
  return url ? [{ kind: 'note', label: 'image by address', text: url }] : [];
}
