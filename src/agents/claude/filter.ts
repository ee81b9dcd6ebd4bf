import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { Chain } from '../../session/chain.ts';
import { dropsReasoning, keepsReasoning, leaveOut } from '../../session/counts.ts';
import { holdsNote } from '../../session/note.ts';
import * as allowed from './allowed.ts';

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    if (name === TRANSCRIPT || /^subagents\/(.+\/)?agent-[^/]+\.jsonl$/.test(name)) return filterLog(name, context);
    if (/^subagents\/(.+\/)?agent-[^/]+\.meta\.json$/.test(name)) {
      return (meta) => {
        if (!context.state) meta.keepKeys(allowed.SUBAGENT_KEYS);
        return true;
      };
    }
    if (/^(custom-title\.json|tool-results\/.+|tasks\/[\w-]+\.json|plans\/[^/]+\.md)$/.test(name)) return true;
    // Side calls to the model, such as a compaction's.
    if (name.startsWith('subagents/model-calls/')) return leaveOut(context, 'request copies');
    const isCheckpoint = /^checkpoints\/\w+@v\d+$/.test(name);
    if (isCheckpoint && context.state) return true;
    return leaveOut(context, isCheckpoint ? 'checkpoint files' : 'other files');
  };
}

function filterLog(name: string, context: FilterContext): RecordFilter {
  const chain = new Chain({ id: 'uuid', parent: 'parentUuid' });
  return chain.mending((record) => {
    const type = record.text('type') ?? '';
    const kind = type === 'attachment' ? (record.get('attachment')?.text('type') ?? '') : type;
    const isMessage = type === 'user' || type === 'assistant';
    const stays = isMessage ? keepMessage(record, type, context) : keepOther(record, type, kind, context);
    if (stays) {
      if (name === TRANSCRIPT && isPrompt(record)) context.kept.add('turns');
    } else if (chain.drop(record)) {
      return false;
    } else {
      reduceToLink(record);
    }
    // Claude Code makes the path of the session's plan from it.
    const slug = record.text('slug');
    if (!/^[\w-]+$/.test(slug ?? '')) record.delete('slug');
    else if (name === TRANSCRIPT) context.kept.add(`plan ${slug}`);
    const mayNamePlan = stays && name === TRANSCRIPT && (context.state || isMessage);
    const planFile = mayNamePlan && record.get('attachment')?.text('planFilePath');
    if (planFile) context.kept.add(`plan ${planFile}`);
    chain.keep(record);
    mendCompaction(record, chain);
    return isMessage || record.get('leafUuid') === undefined || chain.repoint(record, 'leafUuid') !== null;
  });
}

function keepMessage(record: Json, role: string, context: FilterContext): boolean {
  const message = record.get('message');
  const content = message?.get('content');
  if (!message || !content) return false;
  if (content.isArray && content.keepItems((block) => keepBlock(block, context)) === 0) return false;
  if (context.state) return true;

  keepConversationKeys(record);
  message.keepKeys(message.text('model') === '<synthetic>' ? allowed.NOTICE_KEYS : allowed.MESSAGE_KEYS);
  if (message.text('role') !== role) message.set('role', role);
  const result = record.get('toolUseResult');
  result?.keepKeys(allowed.RESULT_KEYS);
  if (result?.get('originalFile')?.isString) {
    result.set('originalFile', null);
    context.leftOut.add('whole-file copies');
  }
  return true;
}

function keepBlock(block: Json, context: FilterContext): boolean {
  const type = block.text('type');
  if (type === 'thinking' || type === 'redacted_thinking') return keepsReasoning(context);
  for (const part of type === 'tool_result' ? (block.get('content')?.items() ?? []) : [block]) {
    if (part.get('source')?.text('type') === 'base64') context.kept.add('images');
  }
  return true;
}

function keepOther(record: Json, type: string, kind: string, context: FilterContext): boolean {
  if (holdsNote(record.get('content'))) return false;
  // Request copies repeat the reasoning, so they go wherever it goes.
  const stays = context.state
    ? !dropsReasoning(context) || !type.startsWith('api-request')
    : keepInert(record, type, kind);
  if (!stays) context.leftOut.add(allowed.reasonFor(kind));
  else if (allowed.ACCOUNT_RECORDS.has(kind)) context.kept.add('account records');
  // The copy of a prompt here is cut short, perhaps in mid-secret, where no rule would know it.
  if (type === 'last-prompt') record.delete('lastPrompt');
  return stays;
}

function keepInert(record: Json, type: string, kind: string): boolean {
  const keys = allowed.UNCHAINED_KEYS.get(type);
  if (keys) {
    record.keepKeys(keys);
    return type !== 'last-prompt' || record.text('leafUuid') !== undefined;
  }
  if (allowed.ACCOUNT_RECORDS.has(type)) {
    record.keepKeys(allowed.ACCOUNT_KEYS);
    return true;
  }
  const attachment = type === 'attachment' ? record.get('attachment') : undefined;
  // What a person types while the model works is stored as an attachment.
  const isQueuedPrompt = kind === 'queued_command' && (attachment?.text('commandMode') ?? 'prompt') === 'prompt';
  if (isQueuedPrompt) attachment?.keepKeys(allowed.QUEUED_PROMPT_KEYS);
  else attachment?.keepKeys(allowed.ACCOUNT_KEYS);
  const stays = attachment
    ? isQueuedPrompt || allowed.ACCOUNT_RECORDS.has(kind)
    : type === 'system' && allowed.SYSTEM_SUBTYPES.has(record.text('subtype') ?? 'informational');
  if (stays) keepConversationKeys(record);
  if (!attachment) record.delete('attachment');
  for (const key of ['message', 'toolUseResult']) record.delete(key);
  return stays;
}

function keepConversationKeys(record: Json): void {
  record.keepKeys(allowed.RECORD_KEYS);
  // The picker hides sessions that began headless.
  if (record.text('entrypoint')?.startsWith('sdk-')) record.set('entrypoint', 'cli');
}

function reduceToLink(record: Json): void {
  record.keepKeys(allowed.LINK_KEYS);
  record.set('type', 'system');
  record.set('subtype', 'informational');
  record.set('content', '');
}

/** Re-links a compaction around dropped records. One missing id among the messages that it preserves loses them all. */
function mendCompaction(record: Json, chain: Chain): void {
  const metadata = record.get('compactMetadata');
  if (!metadata) return;
  chain.repoint(record, 'logicalParentUuid');
  const stays = (uuid: Json): boolean => !chain.gapAt(uuid.string());
  const preserved = metadata.get('preservedMessages');
  preserved?.get('allUuids')?.keepItems(stays);
  const uuids = preserved?.get('uuids');
  const isEmptied = uuids !== undefined && uuids.items().length > 0 && uuids.keepItems(stays) === 0;
  const segment = metadata.get('preservedSegment');
  const head = chain.gapAt(segment?.text('headUuid'));
  if (isEmptied || (head && head === chain.gapAt(segment?.text('tailUuid')))) {
    metadata.delete('preservedMessages');
    metadata.delete('preservedSegment');
  } else if (segment) {
    if (head) segment.set('headUuid', head.next);
    chain.repoint(segment, 'tailUuid');
  }
}

/** Claude Code stores its own notices as user messages, or blocks of one, that open with one of these tags. */
const NOTICE = /^"<(command-|local-command-|task-notification|system-reminder|bash-)/;
/** Words can follow a reminder in the same block. */
const REMINDERS = /^(\s*<system-reminder>[\s\S]*?<\/system-reminder>)+\s*/;

/** What the person typed of a text in a user message. Empty if it is all Claude Code's. */
export function typedIn(text: Json): string {
  const notice = NOTICE.exec(text.raw.toString('latin1', 0, 32))?.[1];
  if (notice && notice !== 'system-reminder') return '';
  const whole = text.string() ?? '';
  return notice ? whole.slice(REMINDERS.exec(whole)?.[0].length ?? whole.length) : whole;
}

/** Whether a record is something that the person typed. */
export function isPrompt(record: Json): boolean {
  if (record.text('type') !== 'user') return false;
  const content = record.get('message')?.get('content');
  const blocks = content?.items() ?? [];
  if (!content || blocks.some((block) => block.text('type') === 'tool_result')) return false;
  if (record.value('isMeta') || record.value('isCompactSummary')) return false;
  const texts = content.isString ? [content] : blocks.flatMap((block) => block.get('text') ?? []);
  const isTyped = (text: Json): boolean => !NOTICE.test(text.raw.toString('latin1', 0, 32)) || typedIn(text) !== '';
  return texts.length < blocks.length || texts.some(isTyped);
}
