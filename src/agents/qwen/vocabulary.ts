import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';

export const vocabulary: Vocabulary = {
  kindOf: (record) => record.text('subtype') ?? record.text('type'),
  versionOf: (record) => record.text('version'),
  known: words(`
    user assistant tool_result system chat_compression microcompaction memory_catalog_snapshot
    permission_context_snapshot input_rejected slash_command session_clear ui_telemetry at_command
    attribution_snapshot notification background_task_completed background_notification_delivery cron
    mid_turn_user_message realtime_message custom_title parent_session rewind agent_bootstrap agent_launch_prompt
    agent_retry agent_session_ready agent_mention agent_message file_history_snapshot session_source session_model
    omni_recall session_execution_engine session_sources_snapshot generated_ui_state session_approval_mode
    session_workflow_mode session_automatic_memory branch_checkpoint goal_state goal_runtime goal_turn_end
    code_mode_tool_result tool_loop_end turn_result turn_attempt user_text_elements session_artifact_event
    session_artifact_snapshot managed_session_header_v1 managed_session_event_v1 managed_session_commit_v1
    managed_session_snapshot_base_v1
  `),
};
