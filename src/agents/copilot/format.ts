import { anyOf } from '../../base/text.ts';
import type { Json } from '../../jsonl/json.ts';
import type { Format } from '../../session/adapter.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { lastIn } from '../../session/note.ts';
import { dialect, readConversation, writeConversation } from './conversation.ts';
import { binariesIn, filterSession } from './filter.ts';

const vocabulary: Vocabulary = {
  kindOf: (record) => record.text('type'),
  versionOf: (record) => record.get('data')?.text('copilotVersion'),
  known: words(`
    abort assistant.fusion_phase_completed assistant.fusion_phase_failed assistant.message assistant.reasoning
    assistant.turn_end assistant.turn_start external_tool.completed external_tool.requested hook.end hook.start
    human_response.recorded mcp.oauth_recovery_completed permission.assentDetected permission.carriedForward
    permission.completed permission.contextualAuthorization permission.messageAuthorization
    permission.messageAuthorizationDegraded permission.messageAuthorizationRead permission.requested
    session.auto_mode_resolved session.autopilot_objective_changed session.binary_asset session.canvas.recorded
    session.canvas.removed session.compaction_complete session.compaction_start session.completion_receipt
    session.context_changed session.context_cleared session.error session.fusion_change_checkpoint
    session.fusion_commit_started session.fusion_completed session.fusion_handoff session.fusion_resolved
    session.fusion_route_failed session.handoff session.info session.mode_changed session.mode_notice_delivered
    session.model_change session.model_deselected session.permission_recovery session.permissions_changed
    session.plan_changed session.remote_steerable_changed session.request_body_compression_disabled session.resume
    session.schedule_cancelled session.schedule_created session.schedule_rearmed session.session_limits_changed
    session.shutdown session.start session.task_complete session.truncation session.usage_checkpoint
    session.usage_record session.warning session.workspace_file_changed skill.context_delivered
    skill.context_delivered_ref skill.invoked skill.invoked_ref subagent.completed subagent.configured
    subagent.deselected subagent.failed subagent.selected subagent.started system.message system.notification
    tool.execution_complete tool.execution_start tool.user_requested tool_search.activated user.message
  `),
};

export const format: Format = {
  harmlessState: anyOf(
    /^(assistant\.turn_(start|end)|session\.(usage_record|usage_checkpoint|shutdown|info|warning|error))$/,
    // Copilot builds its system prompt anew, and never replays this copy.
    /^system\.message$/,
    /^tool\.execution_(start|complete)\.data\.(toolTelemetry|shellToolInfo|shellExecution|fileEdits|model|rte|turnId)$/,
    /^(user|assistant)\.message\.data\.(delivery|supportedNativeDocumentMimeTypes|turnId|rte|apiCallId)$/,
    /^summaries\/[^/]+\.md$/,
  ),
  vocabulary,
  promptState: /^model\.(model_call_(started|success)|turn_(started|ended)|message|response|messages_snapshot)\./,
  filter: filterSession,
  identify: () => (event) => (event.text('type') === 'session.start' ? undefined : event.text('id')),
  readConversation,
  writeConversation,
  dialect,
  cut: {
    links: { id: 'id', parent: 'parentId' },
    isHeader: (event) => event.text('type') === 'session.start',
    mend: inlineAssets,
    isSummary: (event) => /^session\.(compaction_|context_cleared)/.test(event.text('type') ?? ''),
  },
  writeNote(log, { text, id, time }) {
    const parentId = lastIn(log, (event) => event.text('id')) ?? null;
    const timestamp = new Date(time).toISOString();
    return [{ type: 'user.message', data: { content: text, source: 'baton' }, id, timestamp, parentId }];
  },
  mcpTools: /"mcpServerName":"([^"\\]+)"/g,
};

/**
 * For a cut. An image is stored once, in an event before the first one that uses it, which may be in another turn.
 * So each such event goes, and its bytes are put in the events that stay.
 */
function inlineAssets(): (event: Json, stays: boolean) => boolean {
  const assets = new Map<string | undefined, string | undefined>();
  return (event, stays) => {
    const data = event.get('data');
    if (event.text('type') === 'session.binary_asset') {
      assets.set(data?.text('assetId'), data?.text('data'));
      return false;
    }
    for (const holder of stays ? binariesIn(data) : []) {
      const bytes = assets.get(holder.text('assetId'));
      if (bytes === undefined) continue;
      holder.set('data', bytes);
      for (const key of ['assetId', 'byteLength']) holder.delete(key);
    }
    return stays;
  };
}
