import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { Chain, identifyLinked } from '../../session/chain.ts';
import { dropsReasoning, keepsReasoning, keepsSignature, type LeftOut, leaveOut } from '../../session/counts.ts';
import { allowFiles, asState, keysByKind, words } from '../../session/filtering.ts';
import { LINKS } from './layout.ts';

// What counts as the conversation in pi 1.12.0. Whatever is not named here is left out.

const HEADER_KEYS = words('type version id timestamp cwd');
const LINK_KEYS = words('type id parentId timestamp customType');
const ENTRY_KEYS = keysByKind('type id parentId timestamp', {
  message: 'message',
  compaction: 'summary firstKeptEntryId firstKeptEntryIndex tokensBefore details fromHook',
  branch_summary: 'summary fromId details fromHook',
  context_edit: 'targetId replacement',
  custom_message: 'customType content display',
  session_info: 'name',
  label: 'targetId label',
});
const MESSAGE_KEYS = keysByKind('role timestamp', {
  user: 'content',
  // pi crashes on a reply without `usage`.
  assistant: 'content api provider model usage stopReason errorMessage',
  toolResult: 'content toolCallId toolName isError details',
  bashExecution: 'command output exitCode cancelled truncated fullOutputPath',
  custom: 'content customType display',
});
/** What the terminal draws. Extensions keep their state in `details` too, and restore it on resume. */
const DETAIL_KEYS = words('diff patch firstChangedLine truncation fullOutputPath readFiles modifiedFiles');

/** pi resumes on the model of the last reply. It has no such model, so it takes the receiver's default. */
export const NO_MODEL = { provider: 'baton', model: 'imported' };
const LINK = 'baton.link';

export const filterSession = allowFiles(
  [TRANSCRIPT, filterLog],
  [/^subagents\/.*\.jsonl$/s, filterLog],
  [/^subagents\//, asState('other files')],
);

export const isAside = (record: Json): boolean => /^(session_info|label)$/.test(record.text('type') ?? '');

export function identify(): (record: Json) => string | undefined {
  const identifyEntry = identifyLinked(LINKS, isAside);
  return (record) => {
    if (record.text('type') === 'session') return undefined;
    return record.text('id') === undefined ? `at ${record.text('timestamp')}` : identifyEntry(record);
  };
}

function filterLog(context: FilterContext, name: string): RecordFilter {
  const chain = new Chain(LINKS);
  let hasHeader = false;
  return chain.mending((record) => {
    const type = record.text('type') ?? '';
    if (!hasHeader) {
      hasHeader = type === 'session';
      if (!context.state) record.keepKeys(HEADER_KEYS);
      return hasHeader || leaveOut(context, 'other records');
    }
    if (type === 'session') return false;
    if (keepEntry(record, type, context)) {
      if (name === TRANSCRIPT && record.get('message')?.text('role') === 'user') context.kept.add('turns');
      if (!context.state && isAside(record)) chain.keepAside(record);
      else chain.keep(record);
      const keptFrom = chain.gapAt(record.text('firstKeptEntryId'));
      if (keptFrom) record.set('firstKeptEntryId', keptFrom.child ?? record.text('id'));
      if (type === 'label') chain.repoint(record, 'targetId');
      return true;
    }
    // The first format has no ids and refers to entries by position, so there none may go.
    if (record.text('id') !== undefined && chain.dropOrLink(record)) return false;
    record.keepKeys(LINK_KEYS);
    record.set('type', 'custom');
    record.set('customType', LINK);
    return true;
  });
}

function keepEntry(record: Json, type: string, context: FilterContext): boolean {
  const message = type === 'message' ? record.get('message') : undefined;
  if (!context.state && !keepInert(record, type, message, context)) return false;
  if (message && dropsReasoning(context)) dropItemId(message, 'toolCallId');
  const role = message?.text('role');
  const content = (message ?? record.get('replacement') ?? record).get('content');
  const blocks = content?.keepItems((block) => keepBlock(block, context));
  // A reply that was nothing but reasoning.
  return role !== 'assistant' || blocks !== 0 || content?.items().length === 0;
}

function keepInert(record: Json, type: string, message: Json | undefined, { leftOut }: FilterContext): boolean {
  const role = message?.text('role') ?? '';
  const body = message ?? record;
  const allowed = type === 'message' && !MESSAGE_KEYS.has(role) ? undefined : ENTRY_KEYS.get(type);
  // What an extension hides from the user is its instructions, and what the user hides from the model is private.
  const isHidden = body.value('display') === false || body.value('excludeFromContext') === true;
  if (!allowed || isHidden) {
    if (record.text('customType') !== LINK) leftOut.add(reasonFor(type, role));
    return false;
  }
  if (record.get('systemMessage')) leftOut.add(reasonFor(type, 'system'));
  record.keepKeys(allowed);
  message?.keepKeys(MESSAGE_KEYS.get(role) as ReadonlySet<string>);
  body.get('details')?.keepKeys(DETAIL_KEYS);
  if (role === 'assistant') for (const [key, value] of Object.entries(NO_MODEL)) body.set(key, value);
  return true;
}

function reasonFor(type: string, role: string): LeftOut {
  if (role === 'system') return 'system prompts and tool lists';
  if (role === 'bashExecution') return 'commands hidden from the model';
  return type.endsWith('_change') ? 'model settings' : 'context and bookkeeping records';
}

function keepBlock(block: Json, context: FilterContext): boolean {
  const type = block.text('type');
  if (type === 'thinking') return keepsReasoning(context);
  if (type === 'image') context.kept.add('images');
  if (block.get('thoughtSignature') && !keepsSignature(context)) block.delete('thoughtSignature');
  if (dropsReasoning(context)) {
    block.delete('textSignature');
    dropItemId(block, 'id');
  }
  return true;
}

/** pi joins a call's id to that of OpenAI's item, which OpenAI refuses without the reasoning that came with it. */
function dropItemId(holder: Json, key: string): void {
  const callId = /^(.+)\|(fc|ctc)_/.exec(holder.text(key) ?? '')?.[1];
  if (callId) holder.set(key, callId);
}
