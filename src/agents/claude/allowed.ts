import { reasons } from '../../session/counts.ts';
import { words } from '../../session/filtering.ts';

// What counts as the conversation in Claude Code 2.1.358. Whatever is not named here is left out.

export const SYSTEM_SUBTYPES = words('compact_boundary microcompact_boundary local_command informational');

/** Without `teamName` and `sessionKind` the picker lists the session. */
export const RECORD_KEYS = words(`
  type subtype uuid parentUuid logicalParentUuid timestamp cwd sessionId session_id version gitBranch entrypoint userType
  isSidechain agentId slug message content level attachment compactMetadata microcompactMetadata isCompactSummary isMeta
  isVisibleInTranscriptOnly isApiErrorMessage toolUseResult sourceToolAssistantUUID sourceToolUseID requestId promptId
  origin promptSource turnOrigin turnPromptId turnPosition turnCompanion rowSource imagePasteIds apiBlockIndex madeBy
`);

export const LINK_KEYS = words('type subtype uuid parentUuid timestamp cwd sessionId isSidechain content');

/** `model` would choose the receiver's model, and `usage` could set off a compaction. */
export const MESSAGE_KEYS = words('id type role content stop_reason stop_sequence stop_details');

/** A locally made notice is told from a reply by its `model`. */
export const NOTICE_KEYS = new Set([...MESSAGE_KEYS, 'model']);

/** What the terminal draws for a tool's result. A schedule's `id` is not among them, so it is not armed again. */
export const RESULT_KEYS = words(`
  type stdout stderr interrupted isImage noOutputExpected returnCodeInterpretation persistedOutputPath persistedOutputSize
  file filePath content oldString newString originalFile structuredPatch userModified replaceAll mode filenames numFiles
  numLines numMatches truncated durationMs status agentId description prompt totalDurationMs totalTokens totalToolUseCount
  url code codeText result bytes query results durationSeconds plan isAgent questions answers oldTodos newTodos
`);

export const QUEUED_PROMPT_KEYS = words('type prompt commandMode imagePasteIds');

/** Records outside the chain, with their keys. `last-prompt` loses its text, which may be cut in mid-secret. */
export const UNCHAINED_KEYS: ReadonlyMap<string, ReadonlySet<string>> = new Map([
  ['custom-title', words('type customTitle sessionId')],
  ['ai-title', words('type aiTitle sessionId')],
  ['summary', words('type summary leafUuid')],
  ['last-prompt', words('type leafUuid sessionId')],
  ['relocated', words('type relocatedCwd sessionId')],
]);

/** Claude Code's own check on a session from another account rests on these. */
export const ACCOUNT_RECORDS = words('session-owner credential_org history-suppression');
export const ACCOUNT_KEYS = words('type sessionId accountUuid organizationUuid vetoedAgainstAccountUuid cause ts');

export const SUBAGENT_KEYS = words('agentType description toolUseId spawnDepth finished isBuiltIn');

export const reasonFor = reasons(
  'context and bookkeeping records',
  [/^(permission-mode|mode|agent-setting|worktree-state)$/, 'permission and mode settings'],
  [/^(session_cron_carry|goal_status|hook_deferred_tool|queue-operation)$/, 'schedules, goals and queued work'],
  [/^(prompt_snapshot|instructions|nested_memory)$/, 'system prompt and memory copies'],
  [/^api-request/, 'request copies'],
  [/^file-history-/, 'checkpoint records'],
);
