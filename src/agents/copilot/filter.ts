import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { keepsReasoning, leaveOut, reasons } from '../../session/counts.ts';
import { allowFiles, asState, keysByKind, words } from '../../session/filtering.ts';
import { isUuid } from '../../session/ids.ts';
import { holdsNote } from '../../session/note.ts';
import { PLAN } from './layout.ts';

// What counts as the conversation in Copilot CLI 1.0.102. Whatever is not named here is left out.
// It replays events in the order of the file, so no link needs mending around those that go.

const REASONING_KEYS =
  'reasoningText reasoningOpaque reasoningWireField reasoningBlocks encryptedContent responsesReasoning';
const REASONING = [...words(REASONING_KEYS)];
const SUBAGENT = 'toolCallId agentName agentDisplayName';

const EVENT_KEYS = words('type data id parentId timestamp agentId');
const DATA_KEYS = keysByKind('', {
  'session.start': 'sessionId version producer copilotVersion startTime context',
  // `transformedContent` would be sent in place of the text that is shown.
  'user.message': 'content messageId attachments source isAutopilotContinuation',
  'assistant.message': `messageId content toolRequests phase parentToolCallId ${REASONING_KEYS}`,
  'assistant.reasoning': 'reasoningId content',
  'tool.user_requested': 'toolCallId toolName arguments',
  'tool.execution_start': 'toolCallId toolName arguments toolTitle parentToolCallId',
  'tool.execution_complete': 'toolCallId success result error isUserRequested parentToolCallId',
  'session.binary_asset': 'assetId type mimeType byteLength data description',
  'session.compaction_start': 'compactionAttemptId',
  'session.compaction_complete':
    'success outcome compactionAttemptId summaryContent preCompactionMessagesLength messagesRemoved',
  'session.context_cleared': 'initialMessage messagesCleared',
  'system.notification': 'content kind',
  'subagent.started': `${SUBAGENT} agentDescription`,
  'subagent.completed': SUBAGENT,
  'subagent.failed': `${SUBAGENT} error`,
  abort: 'reason',
});
const CONTEXT_KEYS = words('cwd branch headCommit');
const CALL_KEYS = words('toolCallId name arguments type toolTitle intentionSummary mcpServerName mcpToolName');
const RESULT_KEYS = words('content detailedContent binaryResultsForLlm');
const BLOB_KEYS = words('type data mimeType displayName assetId byteLength');

const reasonFor = reasons(
  'context and bookkeeping records',
  [/^session\.(permission|mode_|remote_|session_limits)/, 'permission and mode settings'],
  [/^permission\./, 'permission records'],
  [/^session\.(schedule|autopilot)|^external_tool\./, 'schedules, goals and queued work'],
  [/^session\.(model_|auto_mode)/, 'model settings'],
  [/^session\.context_changed$/, 'workspace directories'],
  [/^(system\.message$|skill\.|subagent\.selected$|tool_search\.)/, 'system prompts and tool lists'],
);

export const filterSession = allowFiles(
  [TRANSCRIPT, filterLog],
  [PLAN, true],
  [/^(files|research)\/./, asState('artifacts')],
  [/^summaries\/[^/]+\.md$/, asState('other files')],
);

export const isSubagents = (event: Json): boolean =>
  Boolean(event.text('agentId') ?? event.get('data')?.text('parentToolCallId'));

/** Skills, other agents and autopilot also write `user.message` events. */
export function isPrompt(event: Json): boolean {
  if (event.text('type') !== 'user.message' || isSubagents(event)) return false;
  const data = event.get('data');
  return /^(user|)$/.test(data?.text('source') ?? '') && data?.value('isAutopilotContinuation') !== true;
}

const ADDITION = /<(current_datetime|reminder|system_reminder)>.*?<\/\1>/gs;

/** Copilot adds the time and its reminders to what it sends. Early versions stored them in the prompt itself. */
export const withoutAdditions = (text: string): string => text.replace(ADDITION, '').trim();

/** A prompt as it is shown, followed by what the model got in its place if it is a command such as `/init`. */
export function promptIn(data: Json): string {
  const typed = data.text('content') ?? '';
  const sent = data.text('transformedContent');
  if (sent === undefined || !/^\/[\w:-]+(\s|$)/.test(typed)) return typed;
  const expanded = withoutAdditions(sent);
  const isAsTyped = expanded.startsWith(typed.trim()) || expanded.endsWith(typed.trim());
  return isAsTyped ? typed : `${typed}\n\n${expanded}`;
}

function filterLog(context: FilterContext): RecordFilter {
  let starts = 0;
  return (event) => {
    const type = event.text('type') ?? '';
    const data = event.get('data');
    // One such id makes Copilot refuse the whole session.
    if (!isUuid(event.text('id') ?? '') || !data?.isObject) return leaveOut(context, 'damaged lines');
    // Landing gives only the first its id and directory.
    if (type === 'session.start' && ++starts > 1) return leaveOut(context, 'damaged lines');
    if (type === 'user.message' && holdsNote(data.get('content'))) return false;
    const keys = DATA_KEYS.get(type);
    if (!keys && !context.state) return leaveOut(context, reasonFor(type));
    if (type === 'assistant.reasoning' && !keepsReasoning(context)) return false;
    if (REASONING.some((key) => data.get(key)) && !keepsReasoning(context))
      for (const key of REASONING) data.delete(key);
    if (isPrompt(event)) context.kept.add('turns');
    for (const holder of type === 'session.binary_asset' ? [data] : binariesIn(data))
      if (holder.get('data')) context.kept.add('images');
    if (!keys || context.state) return true;

    const prompt = type === 'user.message' && promptIn(data);
    if (prompt && prompt !== data.text('content')) data.set('content', prompt);
    event.keepKeys(EVENT_KEYS);
    data.keepKeys(keys);
    if (type === 'session.start') data.get('context')?.keepKeys(CONTEXT_KEYS);
    if (type === 'user.message') data.get('attachments')?.keepItems((each) => keepAttachment(each, context));
    if (type === 'tool.execution_complete') data.get('result')?.keepKeys(RESULT_KEYS);
    if (type === 'assistant.message')
      for (const call of data.get('toolRequests')?.items() ?? []) call.keepKeys(CALL_KEYS);
    return true;
  };
}

/** What a prompt or a result carries besides text. Each has its `data`, or names an asset. */
export const binariesIn = (data: Json | undefined): Json[] =>
  (data?.get('attachments') ?? data?.get('result')?.get('binaryResultsForLlm'))?.items() ?? [];

/** A path could be read on the receiver's disk, so an attachment stays only with its content. */
function keepAttachment(attachment: Json, context: FilterContext): boolean {
  if (/^(selection|github_\w+)$/.test(attachment.text('type') ?? '')) return true;
  if (!attachment.get('assetId') && !attachment.get('data')) return leaveOut(context, 'links to attachments');
  attachment.keepKeys(BLOB_KEYS);
  attachment.set('type', 'blob');
  return true;
}
