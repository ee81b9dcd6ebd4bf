import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { textBlock } from '../../session/content.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { referencesByName } from '../../session/pruning.ts';
import { dialect, readConversation, userMessage, writeConversation } from './conversation.ts';
import { filterSession } from './filter.ts';
import { MAIN, subagentOf } from './layout.ts';
import { COMPACTION, findDeadBranches, nameOf, opensTurn } from './records.ts';

const vocabulary: Vocabulary = {
  kindOf: (record) => record.text('type'),
  known: words(`
    agent.switched auto_review.ancestry_recorded auto_review.decision changeNotifier.snapshot config.update
    context.append_loop_event context.append_message context.apply_compaction context.clear context.undo
    context.undone cron.add cron.cursor cron.delete environment.set_binding file_history.checkpoint
    file_history.tracked forked full_compaction.begin full_compaction.cancel full_compaction.complete goal.clear
    goal.create goal.update interaction.request interaction.resolved interruptionReminder.recorded
    interruptionReminder.requested llm.request llm.tools_snapshot mcp.server_failed mcp.server_failure_resolved
    mcp.tools_discovered metadata permission.record_approval_result permission.rules.add permission.set_mode
    plan.revision plan_mode.cancel plan_mode.enter plan_mode.exit plugin.session_start profile.bind prompt.aborted
    prompt.completed prompt.steered subagent.cancelled subagent.completed subagent.failed subagent.spawned
    subagent.started subagent.suspended swarm_mode.enter swarm_mode.exit task.started task.terminated
    token_counting.measured tool_select.initialized tool_select.tools_changed tools.register_user_tool
    tools.reset_active_tools tools.set_active_tools tools.settled tools.unregister_user_tool tools.update_store
    tower_mode.enter tower_mode.exit turn.cancel turn.ended turn.prompt turn.steer turn.step.interrupted
    turn.step.retrying usage.record
  `),
};

export const format: Format = {
  harmlessState: anyOf(
    /^(usage\.record|prompt\.completed|changeNotifier\.snapshot|llm\.tools_snapshot|full_compaction\.\w+)$/,
    // What the terminal draws for a call, and how a step or a turn went.
    /^context\.append_loop_event\.event\.(display|usage|llm\w+|\w+FinishReason|provider|protocol|model|startedAt)$/,
    /^turn\.ended\.(replyModel|modelSteps)$/,
    /^checkpoints\/\w+@v\d+$/,
  ),
  vocabulary,
  promptState: /^(profile\.bind\.systemPrompt$|context\.append_message\.|(tools\.settled|tool_select\.initialized)\.)/,
  filter: filterSession,
  identify: () => nameOf,
  findDeadBranches,
  referencesTo(file, files) {
    if (file.name.startsWith('plans/')) return [file.name.slice('plans/'.length)];
    // An id such as `agent-1` is also the start of others.
    const agent = subagentOf(file.name);
    return agent ? [`"${agent}"`, `${agent}\\n`, `${agent}\\"`] : referencesByName(file, files);
  },
  readConversation,
  writeConversation,
  dialect,
  cut: {
    isHeader: (record) => record.text('type') === 'metadata',
    opensTurn,
    isSummary: (record) => record.text('type') === COMPACTION,
  },
  writeNote: (_log, { text, id, time }) => [
    { ...userMessage(id, textBlock(text), { kind: 'injection', variant: 'baton' }), agentId: MAIN, time },
  ],
};
