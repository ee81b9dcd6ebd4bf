import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { NO_IMAGE } from '../../session/content.ts';
import { countedApart, keepsReasoning, keepsSignature, leaveOut, reasons } from '../../session/counts.ts';
import { allowFiles, asState, keysByKind, words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { STATE, SUBAGENT_LOG } from './layout.ts';
import { COMPACTION, isInjection, isPrompt, LOOP_EVENT, MESSAGE } from './records.ts';

// What counts as the conversation in Kimi Code 2.12.0. Whatever is not named here is left out.

const RECORD_KEYS = keysByKind('type agentId time', {
  metadata: 'protocol_version min_protocol_version created_at',
  'turn.prompt': 'input origin promptId turnId trigger',
  'turn.steer': 'input origin messageId promptIds',
  'turn.ended': 'turnId reason',
  [MESSAGE]: 'message',
  [LOOP_EVENT]: 'event',
  [COMPACTION]: `id summary contextSummary compactedCount count tokensBefore tokensAfter keptUserMessageCount legacyTail
    keptHeadUserMessageCount droppedCount postCompactionBudget protectedTailStart retentionStrategy`,
  'context.undo': 'count',
  'context.clear': '',
});
const EVENT_KEYS = keysByKind('type uuid turnId step', {
  'step.begin': '',
  'step.end': 'finishReason',
  'content.part': 'stepUuid block part',
  'tool.call': 'stepUuid toolCallId callIndex name args argsRaw extras',
  'tool.result': 'parentUuid toolCallId result',
});
const MESSAGE_KEYS = words('role content toolCalls toolCallId isError id origin');
const ORIGIN_KEYS = words('kind trigger phase name activationId skillName skillArgs pluginId commandName commandArgs');
const RESULT_KEYS = words('output isError note');
const TEXT_KEYS = words('type text');

/** Landing writes the rest of the file. */
const DESCRIPTION_KEYS = words('createdAt titleKind isCustomTitle');
const TRUSTED_DESCRIPTION_KEYS = new Set([...DESCRIPTION_KEYS, 'additionalDirs']);

const reasonFor = reasons(
  'context and bookkeeping records',
  [/^(permission\.set_mode$|\w+_mode\.)/, 'permission and mode settings'],
  [/^permission\./, 'permission records'],
  [/^(cron|goal|task|agent\.input)\./, 'schedules, goals and queued work'],
  [/^config\./, 'model settings'],
  [/^(profile|tools|tool_select|llm|mcp)\./, 'system prompts and tool lists'],
  [/^file_history\./, 'checkpoint records'],
);

export const filterSession = allowFiles(
  [TRANSCRIPT, filterLog],
  [SUBAGENT_LOG, filterLog],
  [STATE, (context) => (description) => keepDescription(description, context)],
  [/^(tool-output\/[\w-]+\/output\.log|plans\/[\w.-]+\.md)$/, true],
  [/^checkpoints\/\w+@v\d+$/, asState('checkpoint files')],
);

function keepDescription(description: Json, { state, leftOut }: FilterContext): true {
  if (!state && description.get('additionalDirs')?.items().length) leftOut.add('workspace directories');
  description.keepKeys(state ? TRUSTED_DESCRIPTION_KEYS : DESCRIPTION_KEYS);
  return true;
}

function filterLog(context: FilterContext, name: string): RecordFilter {
  return (record) => {
    const type = record.text('type') ?? '';
    // These name lines by number, which no copy keeps. Without them the `context.undo` between them counts.
    if (type === 'agent.switched' || type === 'context.undone') return leaveOut(context, 'bookkeeping records');
    const keys = RECORD_KEYS.get(type);
    if (!keys) return context.state || leaveOut(context, reasonFor(type));
    if (!context.state) record.keepKeys(keys);
    if (type === LOOP_EVENT) return keepEvent(record.get('event'), context);
    if (type === MESSAGE) {
      if (holdsNote(record.get('message')?.get('content'))) return blank(record);
      if (name === TRANSCRIPT && isPrompt(record)) context.kept.add('turns');
      if (context.state || !isInjection(record)) return keepMessage(record.get('message'), context);
      if (record.get('message')?.get('content')?.items().length) context.leftOut.add('injected messages');
      return blank(record);
    }
    if (type === COMPACTION && record.get('summary')?.isObject) return keepMessage(record.get('summary'), context);
    if (!context.state) record.get('origin')?.keepKeys(ORIGIN_KEYS);
    keepParts(record.get('input'), countedApart(context));
    return true;
  };
}

/** A compaction says by a count of messages where its summary ends, so an empty one holds the place. */
function blank(record: Json): true {
  record.set('message', { role: 'user', content: [], toolCalls: [], origin: { kind: 'injection' } });
  return true;
}

function keepMessage(message: Json | undefined, context: FilterContext): boolean {
  if (!message) return false;
  if (!context.state) {
    // A `system` message can carry instructions and tool definitions.
    if (!/^(user|assistant|tool)$/.test(message.text('role') ?? ''))
      return leaveOut(context, 'system prompts and tool lists');
    message.keepKeys(MESSAGE_KEYS);
    message.get('origin')?.keepKeys(ORIGIN_KEYS);
  }
  keepParts(message.get('content'), context);
  for (const call of message.get('toolCalls')?.items() ?? []) judgeSignature(call, context);
  return true;
}

function keepEvent(event: Json | undefined, context: FilterContext): boolean {
  const type = event?.text('type') ?? '';
  const keys = EVENT_KEYS.get(type);
  if (!event || !keys) return context.state || leaveOut(context, 'unknown records');
  if (type === 'content.part' && !keepPart(event.get('part'), context)) return false;
  if (type === 'tool.result') keepParts(event.get('result')?.get('output'), context);
  judgeSignature(event, context);
  if (context.state) return true;
  event.keepKeys(keys);
  if (type === 'tool.result') event.get('result')?.keepKeys(RESULT_KEYS);
  return true;
}

/** Some vendors seal their reasoning in a call. */
function judgeSignature(call: Json, context: FilterContext): void {
  if (call.get('extras') && !keepsSignature(context)) call.delete('extras');
}

const keepParts = (parts: Json | undefined, context: FilterContext): void =>
  void parts?.keepItems((part) => keepPart(part, context));

function keepPart(part: Json | undefined, context: FilterContext): boolean {
  const type = part?.text('type') ?? '';
  if (type === 'think') return keepsReasoning(context);
  const media = /^(image|video|audio)_url$/.exec(type)?.[1];
  if (!part || (!media && type !== 'text')) return context.state || leaveOut(context, 'unknown records');
  if (media && part.get(`${media}Url`)?.get('url')?.raw.toString('latin1', 0, 6) === '"data:') {
    context.kept.add('images');
    if (!context.state) part.keepKeys(words(`type ${media}Url`));
  } else if (!context.state) {
    part.keepKeys(TEXT_KEYS);
    if (!media) return true;
    // Any other address would be fetched on resume.
    context.leftOut.add('links to attachments');
    part.set('type', 'text');
    part.set('text', NO_IMAGE);
  }
  return true;
}
