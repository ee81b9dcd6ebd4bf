import { words } from '../../session/filtering.ts';

// What counts as the conversation in opencode 1.19.5. Whatever is not named here is left out.

export const COUNTERS = words('cost tokens_input tokens_output tokens_reasoning tokens_cache_read tokens_cache_write');

export const SESSION_KEYS = new Set([
  ...words('type id parent_id slug directory title version time_created time_updated'),
  ...COUNTERS,
]);

/** Columns that act on resume. The share link and the workspace never travel, even in an export. */
export const STATE_COLUMNS = words('permission agent model metadata time_archived');

export const EXPORTED_SESSION_KEYS = new Set([...SESSION_KEYS, ...STATE_COLUMNS]);

export const ROW_KEYS = words('type id message_id time_created time_updated data');

export const TODO_KEYS = words('type content status priority');

/** A prompt's `system`, `tools` and `format` steer the reply, and its `summary` holds whole patches. */
export const MESSAGE_KEYS: ReadonlyMap<string, ReadonlySet<string>> = new Map([
  ['user', words('role time agent model')],
  [
    'assistant',
    words('role time parentID modelID providerID mode agent path summary cost tokens variant finish error'),
  ],
]);

/** Without the provider's response, whose headers name the account. */
export const ERROR_KEYS = words('message providerID statusCode isRetryable retries');

export const PART_KEYS: ReadonlyMap<string, ReadonlySet<string>> = new Map([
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
export const OWN_METADATA_KEYS = words('providerExecuted compaction_continue');

export const TOOL_STATE_KEYS = words('status input raw output error title metadata time attachments');

/** What the terminal draws for a tool's result. */
export const RESULT_KEYS = words(`
  output exit description truncated outputPath interrupted diff filediff files filepath exists diagnostics todos
  sessionId parentSessionId model count matches numResults provider answers name dir
`);

/** Without `before` and `after`, which are whole files. */
export const FILE_DIFF_KEYS = words('file filePath relativePath movePath type status patch diff additions deletions');

export const TEXT_KEYS = words('type text');
