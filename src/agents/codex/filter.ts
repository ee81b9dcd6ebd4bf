import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { dropsReasoning, keepsReasoning, keepsSignature, leaveOut } from '../../session/counts.ts';
import { convertedIdFrom, convertedIdIn } from '../../session/ids.ts';
import * as allowed from './allowed.ts';
import { RolloutDigest } from './digest.ts';
import { subagentOf, THREAD_FILE } from './layout.ts';
import { isSealedCompaction, isSummaryDraft, LABELS, partKinds } from './records.ts';
import { message } from './write.ts';

const LABELLED_KEYS = new Set([...allowed.ITEM_KEYS, LABELS]);
const KEYS_WITH_ID = new Set([...allowed.ITEM_KEYS, 'id']);

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    if (name === TRANSCRIPT || subagentOf(name)) return filterRollout(name === TRANSCRIPT, context);
    if (name !== THREAD_FILE) return leaveOut(context, 'other files');
    return (about) => {
      // Codex refuses to resume an archived thread, so only its owner gets it back as one.
      about.keepKeys(new Set(context.state ? ['name', 'archived'] : ['name']));
      return true;
    };
  };
}

function filterRollout(isTranscript: boolean, context: FilterContext): RecordFilter {
  let number: ((record: Json) => void) | undefined;
  const digest = dropsReasoning(context) ? new RolloutDigest() : undefined;
  return (record) => {
    const type = record.text('type') ?? '';
    const payload = record.get('payload');
    if (!payload?.isObject) return leaveOut(context, allowed.reasonFor(type));
    if (type === 'session_meta') {
      // Forks and subagents repeat their parent's header.
      if (number) return leaveOut(context, allowed.reasonFor(type));
      filterHeader(payload, isTranscript, context);
      number = numbering(payload);
    } else if (!number) {
      return leaveOut(context, allowed.reasonFor(type));
    } else if (type === 'response_item') {
      if (!context.state && isSummaryDraft(record)) return leaveOut(context, allowed.reasonFor(type));
      if (!keepItem(payload, context, { prompts: isTranscript })) return false;
      digest?.add(record, payload);
    } else if (type === 'event_msg') {
      if (!keepEvent(payload, context)) return false;
    } else if (type === 'compacted') {
      filterCompaction(payload, context, digest);
    } else if (!context.state) return leaveOut(context, allowed.reasonFor(type));
    if (!context.state) record.keepKeys(allowed.RECORD_KEYS);
    number(record);
    return true;
  };
}

/** Codex refuses a paginated rollout without ordinals, and hides items whose ordinal goes backwards. */
function numbering(header: Json): (record: Json) => void {
  if (header.text('history_mode') !== 'paginated') return () => {};
  // Such a header names the ordinal at which the subagent's own part starts.
  const keepsGaps = header.get('subagent_history_start_ordinal') !== undefined;
  let next = 0;
  return (record) => {
    const stored = keepsGaps ? record.value('ordinal') : undefined;
    if (Number.isSafeInteger(stored)) next = Math.max(next, stored as number);
    record.set('ordinal', next++);
  };
}

function filterHeader(header: Json, isTranscript: boolean, { state, leftOut }: FilterContext): void {
  if (header.get('history_base')?.isObject) leftOut.add('missing parent rollouts');
  for (const key of allowed.LOCAL_HEADER_KEYS) header.delete(key);
  const source = header.get('source');
  const spawn = source?.get('subagent')?.get('thread_spawn');
  if (isTranscript) {
    header.delete('parent_thread_id');
    // The picker shows only interactive threads.
    const word = source?.string();
    if (!word || (!state && word !== 'vscode')) header.set('source', 'cli');
  }
  if (state) return;
  header.keepKeys(allowed.HEADER_KEYS);
  if (!isTranscript) spawn?.keepKeys(allowed.SPAWN_KEYS);
  if (header.get('base_instructions') ?? header.get('instructions')) leftOut.add('system prompts');
}

/** `counting` is absent for the copies inside a compaction. */
function keepItem(item: Json, context: FilterContext, counting?: { prompts: boolean }): boolean {
  const { state, kept } = context;
  const type = item.text('type') ?? '';
  if (type === 'reasoning' || isSealedCompaction(item)) return keepsReasoning(context);
  const role = type === 'message' ? item.text('role') : undefined;
  const isAllowed = type === 'message' ? role === 'user' || role === 'assistant' : allowed.ITEM_TYPES.has(type);
  if (!state && !isAllowed) return leaveOut(context, allowed.reasonFor(type));

  const kinds = role === 'user' ? partKinds(item) : undefined;
  const isOwn = (_: Json, index: number): boolean => state || kinds?.[index] !== 'context';
  const parts = (item.get('content') ?? item.get('output'))?.keepItems((part, index) => {
    const partType = part.text('type');
    if (partType === 'input_image' && counting) kept.add('images');
    return partType === 'encrypted_content' ? keepsReasoning(context) : isOwn(part, index);
  });
  if (parts === 0 && item.get('content')?.isArray) return leaveOut(context, allowed.reasonFor(type));
  if (counting?.prompts && kinds?.includes('typed')) kept.add('turns');

  const needsId = type === 'image_generation_call';
  if (needsId && (!state || dropsReasoning(context))) item.set('id', standInId(item));
  if (!state) {
    item.keepKeys(needsId ? KEYS_WITH_ID : kinds ? LABELLED_KEYS : allowed.ITEM_KEYS);
    const labels = kinds && item.get(LABELS);
    labels?.keepKeys(allowed.LABEL_KEYS);
    labels?.get('content_item_kinds')?.keepItems(isOwn);
  } else if (!dropsReasoning(context)) {
    if (item.get('encrypted_content') ?? item.get('encrypted_function_args')) keepsSignature(context);
  } else {
    // OpenAI refuses an item's id without the reasoning that came with it.
    if (!needsId) item.delete('id');
    for (const key of ['encrypted_content', 'encrypted_function_args']) item.delete(key);
  }
  return true;
}

/** OpenAI requires an id on a generated image. This one is tied to no reasoning, and stays the same on each hand-off. */
function standInId(image: Json): string {
  const id = image.text('id');
  return `ig_${(convertedIdIn(id) ?? convertedIdFrom(id ?? image.raw.toString())).replaceAll('-', '')}`;
}

/** `digest` is there where an encrypted summary cannot stay. */
function filterCompaction(compaction: Json, context: FilterContext, digest?: RolloutDigest): void {
  const history = compaction.get('replacement_history');
  const sealed = digest ? (history?.items() ?? []).findLastIndex(isSealedCompaction) : -1;
  const stays: boolean[] = [];
  history?.keepItems((item, index) => {
    stays[index] = index === sealed || keepItem(item, context);
    if (index === sealed && digest) {
      const text = digest.text();
      item.keepKeys(new Set(['type']));
      for (const [key, value] of Object.entries(message('user', [{ text }], 'compaction.summary')))
        item.set(key, value);
      compaction.set('message', text);
      context.leftOut.add('encrypted summaries');
    }
    return stays[index];
  });
  if (context.state) compaction.get('replacement_history_metadata')?.keepItems((_, index) => stays[index] ?? true);
  else compaction.keepKeys(allowed.COMPACTION_KEYS);
}

function keepEvent(event: Json, context: FilterContext): boolean {
  const type = event.text('type') ?? '';
  const shown = type === 'item_completed' ? event.get('item') : event;
  // These are byte ranges of the prompt, which masks and new paths shift.
  for (const part of [event, ...(shown?.get('content')?.items() ?? [])])
    part.get('text_elements')?.keepItems(() => false);
  if (context.state) return true;

  if (allowed.TURN_EVENTS.has(type)) {
    event.keepKeys(allowed.TURN_KEYS);
    return true;
  }
  const isAllowed =
    shown === event ? allowed.SHOWN_EVENTS.has(type) : allowed.SHOWN_ITEMS.has(shown?.text('type') ?? '');
  // Versions of autumn 2025 repeat the instructions and the environment as a prompt of another `kind`.
  if (type === 'user_message' && (event.text('kind') ?? 'plain') !== 'plain')
    return leaveOut(context, 'context records');
  if (!shown || !isAllowed) return leaveOut(context, allowed.reasonFor(type));
  shown.delete('memory_citation');
  emptyDeletedFiles(shown.get('changes'), context);
  return true;
}

/** The record of a deletion holds the whole file, which the model may never have seen. */
function emptyDeletedFiles(changes: Json | undefined, { leftOut }: FilterContext): void {
  const files = changes?.raw.includes('"delete"') ? changes.parse() : undefined;
  for (const path of isSettings(files) ? Object.keys(files) : []) {
    const change = changes?.get(path);
    if (change?.text('type') !== 'delete' || !change.text('content')) continue;
    change.set('content', '');
    leftOut.add('whole-file copies');
  }
}
