import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';

export const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('attachment')?.text('type') ?? record.text('subtype') ?? record.text('type'),
  versionOf: (record) => record.text('version'),
  known: words(`
    user assistant system progress summary custom-title ai-title last-prompt relocated tag agent-name agent-color
    agent-setting pr-link mode permission-mode worktree-state queue-operation file-history-snapshot
    file-history-delta attribution-snapshot content-replacement session-owner credential_org history-suppression
    compact_boundary microcompact_boundary local_command informational turn_duration api_error stop_hook_summary
    away_summary queued_command session_cron_carry goal_status hook_deferred_tool hook_success
    hook_additional_context prompt_snapshot instructions nested_memory skill_listing deferred_tools_delta
    mcp_instructions_delta todo_reminder task_reminder plan_mode plan_mode_exit file directory edited_text_file
    compact_file_reference command_permissions date_change diagnostics opened_file_in_ide selected_lines_in_ide
    agent_listing_delta api-request api-request-blob api-request-route api-request-shape atis-latch call-started
    cost-state date environment model remote_session_change session_context task_status tools-used
  `),
};
