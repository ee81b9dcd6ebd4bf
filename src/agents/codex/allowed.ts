import { reasons } from '../../session/counts.ts';
import { words } from '../../session/filtering.ts';

// What an inert rollout may hold. All else is left out, whatever a later Codex adds.

export const RECORD_KEYS = words('timestamp ordinal type payload');

export const HEADER_KEYS = words(`id session_id timestamp cwd originator cli_version git history_mode source
  parent_thread_id agent_nickname agent_path subagent_history_start_ordinal`);
export const SPAWN_KEYS = words('parent_thread_id depth agent_path agent_nickname');

/** These tie a thread to an account or to another rollout, and never travel. */
export const LOCAL_HEADER_KEYS = words(`account_scoped creator_user_id creator_account_id history_base
  forked_from_id forked_from_ordinal_exclusive`);

export const ITEM_TYPES = words(`message agent_message function_call function_call_output custom_tool_call
  custom_tool_call_output local_shell_call web_search_call image_generation_call`);
export const ITEM_KEYS = words(`type role content phase name namespace arguments input call_id output status action
  author recipient result revised_prompt`);
export const LABEL_KEYS = words('content_item_kinds');

export const COMPACTION_KEYS = words('message replacement_history');

export const TURN_EVENTS = words('task_started task_complete turn_aborted');
export const TURN_KEYS = words(`type turn_id root_turn_id started_at completed_at duration_ms last_agent_message
  reason error`);

/** Events that are only shown. The first is the paginated form, which wraps an item; the others are legacy. */
export const SHOWN_EVENTS = words(`item_completed user_message agent_message agent_reasoning
  agent_reasoning_raw_content context_compacted exec_command_end patch_apply_end mcp_tool_call_end web_search_end
  image_generation_end view_image_tool_call entered_review_mode exited_review_mode`);
export const SHOWN_ITEMS = words(`UserMessage AgentMessage FunctionCallOutput Plan Reasoning CommandExecution
  FileChange McpToolCall DynamicToolCall CollabAgentToolCall SubAgentActivity WebSearch ImageView Sleep
  ImageGeneration EnteredReviewMode ExitedReviewMode ContextCompaction`);

export const reasonFor = reasons(
  'bookkeeping records',
  [/^(turn_context|thread_settings_applied)$/, 'permission records'],
  [/^(additional_tools$|tool_search)/, 'tool lists'],
  [/^(world_state|message)$/, 'context records'],
  [/^undone$/, 'rewound turns'],
);
