import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { countedApart, keepsReasoning, keepsSignature, leaveOut } from '../../session/counts.ts';
import { words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { isLog, operationOf } from './log.ts';
import { dropFileCopies, keepParts, partsOf } from './parts.ts';

// What counts as the conversation in Gemini CLI 0.72.0. Whatever is not named here is left out.

/** Without `directories`, which would join the receiver's workspace on resume. */
const HEADER_KEYS = words('sessionId projectHash startTime lastUpdated kind summary');
const MESSAGE_KEYS = words('id timestamp type content displayContent model tokens thoughts toolCalls');
const CALL_KEYS = words(`
  id name args result status timestamp agentId displayName description resultDisplay renderOutputAsMarkdown
`);
const SET_KEYS = { inert: words('summary'), state: words('summary directories memoryScratchpad') };
const PATCH_KEYS = words('updates removeIds orderIds');
const UPDATE_KEYS = words('id content toolCalls');
const ONLY = { set: words('$set'), patch: words('$patch') };

/** The start of a message's text, without reading the rest. */
function opening(content: Json | undefined): string {
  const [first] = partsOf(content);
  const text = first?.isString ? first : first?.get('text');
  return text?.raw.toString('utf8', 1, 200).replace(/^(\s|\\[nrt])+/, '') ?? '';
}

/** Gemini CLI writes these afresh on every start. The first lists the project's files. */
export const isContext = (message: Json): boolean =>
  message.text('type') === 'user' && /^<(session|hook)_context>/.test(opening(message.get('content')));

export const isSummary = (message: Json): boolean =>
  message.text('type') === 'user' && Boolean(message.get('content')?.raw.includes('</state_snapshot>'));

export function isPrompt(message: Json): boolean {
  if (message.text('type') !== 'user' || isContext(message)) return false;
  if (holdsNote(message.get('content'))) return false;
  const parts = partsOf(message.get('content'));
  const isAnswer = parts.some((part) => part.get('functionResponse'));
  return parts.length > 0 && !isAnswer && !/^<(state_snapshot|scratchpad)>/.test(opening(message.get('content')));
}

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    if (isLog(name)) return filterLog(name, context);
    if (/^(tool-outputs\/[^/]+|plans\/[^/]+\.md)$/.test(name)) return true;
    return leaveOut(context, 'other files');
  };
}

function filterLog(name: string, context: FilterContext): RecordFilter {
  const { state, kept, leftOut } = context;
  /** The type of each message that stays and has not been removed. */
  const types = new Map<string, string>();
  // A message is written again whenever it changes, and is counted only the first time.
  const seen = new Set<string>();
  const uncounted = countedApart(context);
  let hasHeader = false;

  const pictured = new Set<string>();
  /** Gemini CLI stores a result with its call and again as a message, and a conversion only with its call. */
  function hasCountedImages(content: Json | undefined): boolean {
    if (!content?.raw.includes('"inlineData"')) return false;
    const ids = partsOf(content).flatMap((part) => part.get('functionResponse')?.text('id') ?? []);
    const isCounted = ids.some((id) => pictured.has(id));
    for (const id of ids) pictured.add(id);
    return isCounted;
  }

  function keepMessage(message: Json, id: string): boolean {
    const type = message.text('type') ?? '';
    if (type === 'user' && holdsNote(message.get('content'))) return false;
    if (isContext(message) || (!state && type !== 'user' && type !== 'gemini')) {
      leftOut.add('context and bookkeeping records');
      return false;
    }
    const counts = seen.has(id) || hasCountedImages(message.get('content')) ? uncounted : context;
    seen.add(id);
    if (!state) message.keepKeys(MESSAGE_KEYS);
    const thoughts = message.get('thoughts')?.items().length ?? 0;
    const hasThoughts = thoughts > 0 && keepsReasoning(counts, thoughts);
    if (thoughts > 0 && !hasThoughts) message.set('thoughts', []);
    const calls = message.get('toolCalls')?.items() ?? [];
    for (const result of calls.map((call) => call.get('result')))
      if (result?.raw.includes('"inlineData"') && !hasCountedImages(result)) keepParts(result, context);
    for (const call of state ? [] : calls) {
      call.keepKeys(CALL_KEYS);
      dropFileCopies(call.get('resultDisplay'), context);
    }
    const hasContent = keepContent(message, type, counts);
    if (!hasContent && calls.length === 0 && !hasThoughts) return false;
    if (name === TRANSCRIPT && !types.has(id) && isPrompt(message)) kept.add('turns');
    types.set(id, type);
    return true;
  }

  function keepPatch(patch: Json): boolean {
    patch.keepKeys(PATCH_KEYS);
    const updates = patch.get('updates')?.keepItems((update) => {
      const type = types.get(update.text('id') ?? '');
      update.keepKeys(UPDATE_KEYS);
      if (update.get('toolCalls')?.raw.includes('"thoughtSignature"')) keepsSignature(uncounted);
      return type !== undefined && (update.get('content') === undefined || keepContent(update, type, uncounted));
    });
    const removed = patch.get('removeIds')?.keepItems((id) => types.delete(id.string() ?? ''));
    const ordered = patch.get('orderIds')?.keepItems((id) => types.has(id.string() ?? ''));
    return Boolean(updates || removed || ordered);
  }

  return (record) => {
    const stays = keep(record);
    // Reasoning may stand nowhere but in a patch, or in a later copy of a message.
    if (uncounted.kept.of('reasoning') > 0 && kept.of('reasoning') === 0) keepsSignature(context);
    return stays;
  };

  function keep(record: Json): boolean {
    const operation = operationOf(record);
    if (!hasHeader) {
      hasHeader = operation === 'header';
      if (!state) record.keepKeys(HEADER_KEYS);
      return hasHeader;
    }
    if (operation === 'message') return keepMessage(record, record.text('id') as string);
    if (operation !== 'patch' && operation !== 'set') return false;
    record.keepKeys(ONLY[operation]);
    const body = record.get(`$${operation}`) as Json;
    if (operation === 'patch') return keepPatch(body);
    const allowed = state ? SET_KEYS.state : SET_KEYS.inert;
    if (!state && body.get('directories')) leftOut.add('workspace directories');
    body.keepKeys(allowed);
    return [...allowed].some((key) => body.get(key));
  }
}

/** On resume Gemini CLI takes a prompt that starts with `/` or `?` for a command and drops it, so it is quoted. */
function keepContent(holder: Json, type: string, context: FilterContext): boolean {
  const content = holder.get('content');
  if (type === 'user' && /^[/?]/.test(opening(content))) {
    const [first] = partsOf(content);
    if (first.isObject) first.set('text', `> ${first.text('text')}`);
    else holder.set('content', content?.isString ? `> ${first.string()}` : ['> ', content?.parse()].flat());
  }
  return keepParts(content, context);
}
