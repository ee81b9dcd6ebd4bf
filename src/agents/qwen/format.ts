import { anyOf } from '../../base/text.ts';
import type { Addition, Format, SessionFile } from '../../session/adapter.ts';
import { identifyLinked } from '../../session/chain.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { logOf } from '../../session/files.ts';
import { words } from '../../session/filtering.ts';
import { endingWith, lastIn, transcriptIn } from '../../session/note.ts';
import { referencesByName } from '../../session/pruning.ts';
import { dialect, findDeadBranches, readConversation, writeConversation } from './conversation.ts';
import { filterSession, isTitle, isUnchained, TITLE_FILE } from './filter.ts';
import { LINKS } from './layout.ts';

const vocabulary: Vocabulary = {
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

function recordAfter(log: SessionFile, { id, sessionId, project, time }: Addition): object {
  const parentUuid = lastIn(log, (record) => (isUnchained(record) ? undefined : record.text(LINKS.id))) ?? null;
  return { uuid: id, parentUuid, sessionId, timestamp: new Date(time).toISOString(), cwd: project };
}

export const format: Format = {
  harmlessState: anyOf(/^system:(ui_telemetry|attribution_snapshot)$/, /^checkpoints\/\w+@v\d+$/),
  filter: filterSession,
  vocabulary,
  identify: () => identifyLinked(LINKS, isTitle),
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,

  cut: { links: LINKS, isTitle, isSummary: (record) => record.text('subtype') === 'chat_compression' },

  writeNote: (log, note) => [
    { ...recordAfter(log, note), type: 'user', message: { role: 'user', parts: [{ text: note.text }] } },
  ],

  writeTitle(files, title) {
    const log = transcriptIn(files);
    const systemPayload = { customTitle: title.text, titleSource: 'manual' };
    const body = { type: 'system', provenance: 'system', subtype: 'custom_title', systemPayload };
    const beside = logOf(TITLE_FILE, () => [{ version: 1, displayName: title.text, source: 'manual' }]);
    const hasFile = files.some(({ name }) => name === TITLE_FILE);
    return [endingWith(log, [{ ...recordAfter(log, title), ...body }]), ...(hasFile ? [beside] : [])];
  },
};
