import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { dropsReasoning, keepsSignature, type LeftOut, leaveOut, reasons } from '../../session/counts.ts';
import { words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { childOf, SIDE_FILE } from './layout.ts';
import { isMessageId, isNoteId, isPartId, isSessionId, isSpoken } from './records.ts';

// What counts as the conversation in opencode 1.19.5. Whatever is not named here is left out.

export const COUNTERS = words('cost tokens_input tokens_output tokens_reasoning tokens_cache_read tokens_cache_write');

const SESSION_KEYS = new Set([
  ...words('type id parent_id slug directory title version time_created time_updated'),
  ...COUNTERS,
]);

/** Columns that act on resume. The share link and the workspace never travel, even in an export. */
export const STATE_COLUMNS = words('permission agent model metadata time_archived');

const EXPORTED_SESSION_KEYS = new Set([...SESSION_KEYS, ...STATE_COLUMNS]);

const ROW_KEYS = words('type id message_id time_created time_updated data');

const TODO_KEYS = words('type content status priority');

/** A prompt's `system`, `tools` and `format` steer the reply, and its `summary` holds whole patches. */
const MESSAGE_KEYS: ReadonlyMap<string, ReadonlySet<string>> = new Map([
  ['user', words('role time agent model')],
  [
    'assistant',
    words('role time parentID modelID providerID mode agent path summary cost tokens variant finish error'),
  ],
]);

/** Without the provider's response, whose headers name the account. */
const ERROR_KEYS = words('message providerID statusCode isRetryable retries');

const PART_KEYS: ReadonlyMap<string, ReadonlySet<string>> = new Map([
  ['text', words('type text synthetic ignored time metadata')],
  ['reasoning', words('type text time metadata')],
  ['file', words('type mime filename url source synthetic')],
  ['tool', words('type tool callID state metadata')],
  ['step-start', words('type')],
  ['step-finish', words('type reason cost tokens')],
  ['compaction', words('type auto overflow tail_start_id')],
  ['agent', words('type name source')],
]);

/** The rest of a part's `metadata` is the provider's: signatures, and references to reasoning that it stores. */
const OWN_METADATA_KEYS = words('providerExecuted compaction_continue');

const TOOL_STATE_KEYS = words('status input raw output error title metadata time attachments');

/** What the terminal draws for a tool's result. */
const RESULT_KEYS = words(`
  output exit description truncated outputPath interrupted diff filediff files filepath exists diagnostics todos
  sessionId parentSessionId model count matches numResults provider answers name dir
`);

/** Without `before` and `after`, which are whole files. */
const FILE_DIFF_KEYS = words('file filePath relativePath movePath type status patch diff additions deletions');

const TEXT_KEYS = words('type text');

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    if (name === TRANSCRIPT || childOf(name)) return filterLog(name, context);
    return SIDE_FILE.test(name) || leaveOut(context, 'other files');
  };
}

const reasonFor = reasons(
  'unknown records',
  [/^undone$/, 'undone messages'],
  [/^v2$/, "records of opencode's newer session model"],
);

function filterLog(name: string, context: FilterContext): RecordFilter {
  let hasSession = false;
  let message: string | undefined;
  let awaitsPrompt = false;

  return (record) => {
    const type = record.text('type') ?? '';
    const id = record.text('id') ?? '';
    const data = record.get('data');
    if (type === 'session' && !hasSession && isSessionId(id)) {
      hasSession = true;
      return keepSession(record, context);
    }
    if (type === 'message' && hasSession && isMessageId(id) && data?.get('time')?.isObject) {
      message = !isNoteId(id) && keepMessage(data, context) ? id : undefined;
      awaitsPrompt = name === TRANSCRIPT && data.text('role') === 'user';
      record.keepKeys(ROW_KEYS);
      return message !== undefined;
    }
    if (type === 'part' && isNoteId(id)) return false;
    if (type === 'part' && message && record.text('message_id') === message && isPartId(id) && data) {
      if (!keepPart(data, context)) return false;
      if (awaitsPrompt && data.text('type') !== 'compaction' && (data.text('type') === 'file' || isSpoken(data))) {
        awaitsPrompt = false;
        context.kept.add('turns');
      }
      record.keepKeys(ROW_KEYS);
      return true;
    }
    if (type === 'todo' && hasSession) {
      record.keepKeys(TODO_KEYS);
      return true;
    }
    return leaveOut(context, reasonFor(type));
  };
}

function keepSession(record: Json, { state, leftOut }: FilterContext): true {
  if (!state && record.text('permission')) leftOut.add('permission and mode settings');
  record.keepKeys(state ? EXPORTED_SESSION_KEYS : SESSION_KEYS);
  return true;
}

export function keepMessage(message: Json, { state, leftOut }: FilterContext): boolean {
  const keys = MESSAGE_KEYS.get(message.text('role') ?? '');
  if (!keys) leftOut.add('unknown records');
  if (!keys || state) return keys !== undefined;
  if (message.get('system')) leftOut.add('system prompt and memory copies');
  leftOut.add('whole-file copies', message.get('summary')?.get('diffs')?.items().length ?? 0);
  message.keepKeys(keys);
  message.get('error')?.get('data')?.keepKeys(ERROR_KEYS);
  return true;
}

export function keepPart(part: Json, context: FilterContext): boolean {
  const type = part.text('type') ?? '';
  // opencode's own fork of a session gives a note a new id.
  if (type === 'text' && holdsNote(part.get('text'))) return false;
  const reason = reasonToDrop(part, type, context);
  if (reason) return leaveOut(context, reason);
  // One that has no answer yet would run as a subagent.
  if (type === 'subtask') {
    part.keepKeys(TEXT_KEYS);
    part.set('type', 'text');
    part.set('text', part.text('prompt') ?? '');
    return true;
  }
  if (isSealed(part) && !keepsSignature(context)) part.get('metadata')?.keepKeys(OWN_METADATA_KEYS);
  if (type === 'file') keepAttachment(part, context);
  if (type === 'tool') keepResult(part.get('state'), context);
  const keys = PART_KEYS.get(type);
  if (keys && !context.state) part.keepKeys(keys);
  else part.delete('snapshot');
  return true;
}

function reasonToDrop(part: Json, type: string, context: FilterContext): LeftOut | undefined {
  // Snapshots cannot travel, and without its snapshot an undo deletes every file that a patch names.
  if (type === 'patch' || type === 'snapshot') return 'checkpoint records';
  if (type === 'reasoning' && dropsReasoning(context) && isSealed(part)) return 'reasoning blocks';
  if (context.state) return undefined;
  if (type === 'file' && isFetched(part)) return 'links to attachments';
  return PART_KEYS.has(type) || type === 'subtask' ? undefined : 'context and bookkeeping records';
}

function isSealed(part: Json): boolean {
  const metadata = part.value('metadata');
  return Object.keys(metadata ?? {}).some((key) => !OWN_METADATA_KEYS.has(key));
}

function isInline(file: Json): boolean {
  return file.get('url')?.raw.toString('latin1', 0, 6) === '"data:';
}

/** No mask reaches into base64, so what is inline is counted as unscanned. The content of a text file is also in a text part. */
function keepAttachment(file: Json, { kept }: FilterContext): void {
  if (!isInline(file)) return;
  if (file.text('mime') === 'text/plain') file.set('url', 'data:text/plain;base64,');
  else kept.add('images');
}

/** Whether the address of an attachment would be read on resume. That of a text file or a folder is only shown. */
function isFetched(file: Json): boolean {
  const mime = file.text('mime');
  return !isInline(file) && mime !== 'text/plain' && mime !== 'application/x-directory';
}

function keepResult(result: Json | undefined, context: FilterContext): void {
  const { state, leftOut } = context;
  result?.get('attachments')?.keepItems((file) => {
    const stays = state || !isFetched(file);
    if (!stays) leftOut.add('links to attachments');
    else keepAttachment(file, context);
    return stays;
  });
  if (state) return;
  result?.keepKeys(TOOL_STATE_KEYS);
  const details = result?.get('metadata');
  details?.keepKeys(RESULT_KEYS);
  // These cover the whole project. The terminal only needs them to be there.
  if (details?.get('diagnostics')) details.set('diagnostics', {});
  for (const diff of [details?.get('filediff'), ...(details?.get('files')?.items() ?? [])]) {
    if (diff?.get('before')) leftOut.add('whole-file copies');
    diff?.keepKeys(FILE_DIFF_KEYS);
  }
}
