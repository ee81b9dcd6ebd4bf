import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { Chain } from '../../session/chain.ts';
import { leaveOut, reasons } from '../../session/counts.ts';
import { allowFiles, asState, keysByKind, words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { dropFileCopies, keepParts } from '../gemini/parts.ts';
import { LINKS } from './layout.ts';

// What counts as the conversation in Qwen Code 0.35.1. Whatever is not named here is left out.

export const TITLE_FILE = 'title.json';

const COMMON = 'uuid parentUuid sessionId timestamp type subtype provenance cwd version gitBranch agentId isSidechain';
const SYSTEM_KEYS = words(`${COMMON} promptId systemPayload`);
const MESSAGE_KEYS = words(`${COMMON} promptId systemPayload agentName message model usageMetadata toolCallResult`);
const CONTENT_KEYS = words('role parts');
const RESULT_KEYS = words('callId status executionStatus resultDisplay error errorType');
const PROMPT_PAYLOAD_KEYS = words('displayText');
const SYSTEM_PAYLOAD_KEYS = keysByKind('', {
  chat_compression: 'info compressedHistory',
  // Without these two, a prompt that the provider refused and output that was cleared would be sent again.
  input_rejected: '',
  microcompaction: 'edits',
  custom_title: 'customTitle titleSource',
});

const reasonFor = reasons(
  'context and bookkeeping records',
  [/^goal_/, 'schedules, goals and queued work'],
  [/^session_model$/, 'model settings'],
  [/^agent_bootstrap$/, 'system prompts and tool lists'],
  [/^file_history_/, 'checkpoint records'],
);

export const filterSession = allowFiles(
  [TRANSCRIPT, filterLog],
  [/^subagents\/agent-[\w.-]+\.jsonl$/, filterLog],
  [/^(plan\.md|title\.json|bookmarks\.json)$/, true],
  [/^checkpoints\/\w+@v\d+$/, asState('checkpoint files')],
  // With these Qwen Code would revive a background agent in the approval mode that it had, or watch a pull request.
  [/^(subagents\/agent-[\w.-]+\.meta|pr|branch)\.json$/, asState('other files')],
);

/** Qwen Code repeats the title now and then, even in a session that is only looked at. */
export const isTitle = (record: Json): boolean => record.text('subtype') === 'custom_title';

export const isPrompt = (record: Json): boolean =>
  record.text('type') === 'user' && /^(mid_turn_user_message)?$/.test(record.text('subtype') ?? '');

/** Qwen Code passes over these when it looks for the last record, so they say nothing about the branch. */
export const isUnchained = (record: Json): boolean =>
  /^(session_artifact_|session_sources_|managed_session_)/.test(record.text('subtype') ?? '');

function filterLog(context: FilterContext, name: string): RecordFilter {
  const chain = new Chain(LINKS);
  return chain.mending((record) => {
    const isMessage = /^(user|assistant|tool_result)$/.test(record.text('type') ?? '');
    if (isMessage ? keepMessage(record, context) : keepSystem(record, context)) {
      if (name === TRANSCRIPT && isPrompt(record)) context.kept.add('turns');
      if (!context.state && isTitle(record)) chain.keepAside(record);
      else chain.keep(record);
      return true;
    }
    if (isUnchained(record)) {
      chain.drop(record);
      return false;
    }
    if (chain.dropOrLink(record)) return false;
    record.keepKeys(SYSTEM_KEYS);
    record.set('type', 'system');
    record.set('subtype', 'rewind');
    record.set('systemPayload', { truncatedCount: 0 });
    return true;
  });
}

function keepMessage(record: Json, context: FilterContext): boolean {
  const message = record.get('message');
  if (record.text('type') === 'user' && holdsNote(message?.get('parts'))) return false;
  if (!keepContent(message, record.text('type') === 'assistant', context)) return false;
  if (context.state) return true;
  record.keepKeys(MESSAGE_KEYS);
  record.get('systemPayload')?.keepKeys(PROMPT_PAYLOAD_KEYS);
  const result = record.get('toolCallResult');
  result?.keepKeys(RESULT_KEYS);
  dropFileCopies(result?.get('resultDisplay'), context);
  return true;
}

function keepContent(content: Json | undefined, isReply: boolean, context: FilterContext): boolean {
  if (!context.state) {
    content?.keepKeys(CONTENT_KEYS);
    content?.set('role', isReply ? 'model' : 'user');
  }
  return keepParts(content?.get('parts'), context);
}

function keepSystem(record: Json, context: FilterContext): boolean {
  const subtype = record.text('subtype') ?? '';
  const payload = record.get('systemPayload');
  if (!context.state) {
    const allowed = record.text('type') === 'system' ? SYSTEM_PAYLOAD_KEYS.get(subtype) : undefined;
    if (!allowed) return subtype !== 'rewind' && leaveOut(context, reasonFor(subtype));
    record.keepKeys(SYSTEM_KEYS);
    payload?.keepKeys(allowed);
  }
  payload?.get('compressedHistory')?.keepItems((each) => keepContent(each, each.text('role') === 'model', context));
  return true;
}
