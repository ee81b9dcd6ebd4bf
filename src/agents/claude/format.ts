import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { logOf } from '../../session/files.ts';
import { words } from '../../session/filtering.ts';
import { endingWith, transcriptIn } from '../../session/note.ts';
import { referencesByName, textIn } from '../../session/pruning.ts';
import { filterSession } from './filter.ts';
import { findDeadBranches, leafOf, readConversation } from './read.ts';
import { dialect, writeConversation } from './write.ts';

const vocabulary: Vocabulary = {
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

const TITLE_FILE = 'custom-title.json';

export const format: Format = {
  harmlessState: anyOf(
    // Copies that are never sent to the model again.
    /^(api-request(-shape|-blob|-route)?|call-started|tools-used|system:turn_duration)$/,
    /^user\.toolUseResult\.originalFile$/,
    // Counters, and the envelope that every record has.
    /^assistant\.message\.usage$/,
    /^(attachment|system):\w+\.(isSidechain|userType|entrypoint|cwd|version|gitBranch|slug|subtype|attachment\.type)$/,
    /^checkpoints\/\w+@v\d+$/,
  ),
  promptState: anyOf(
    /^attachment:(environment|model|date|instructions|session_context|prompt_snapshot|compact_file_reference)\./,
    /^attachment:(skill_listing|agent_listing_delta|deferred_tools_delta|remote_session_change)\./,
    /^attachment:\w+\.rendered/,
    // A copy of each prompt, which a resume does not run.
    /^queue-operation\./,
  ),
  filter: filterSession,
  vocabulary,
  identify: () => (record) => record.text('uuid'),
  findDeadBranches,
  referencesTo(file, files) {
    if (file.name.startsWith('plans/')) return [file.name.slice('plans/'.length)];
    if (!file.name.startsWith('tasks/')) return referencesByName(file, files);
    return [JSON.stringify(textIn(file, 'subject') ?? '')];
  },
  dialect,
  readConversation,
  writeConversation,

  cut: {
    links: { id: 'uuid', parent: 'parentUuid' },
    isHeader: (record) => record.get('uuid') === undefined,
    isTitle: (record) => /^(custom-title|ai-title|summary)$/.test(record.text('type') ?? ''),
    isSummary: (record) => record.text('subtype') === 'compact_boundary' || record.value('isCompactSummary') === true,
    // It may name a record that goes, and what stays has only one branch.
    mend: () => (record, stays) => stays && record.text('type') !== 'last-prompt',
  },

  /** As the output of a local command, which the model reads and which does not count as an unanswered prompt. */
  writeNote: (log, { text, id, sessionId, project, time }) => [
    {
      parentUuid: leafOf(log) ?? null,
      isSidechain: false,
      type: 'system',
      subtype: 'local_command',
      content: text,
      level: 'info',
      uuid: id,
      timestamp: new Date(time).toISOString(),
      cwd: project,
      sessionId,
    },
    { type: 'last-prompt', leafUuid: id, sessionId },
  ],

  writeTitle: (files, { text: customTitle, sessionId }) => [
    endingWith(transcriptIn(files), [{ type: 'custom-title', customTitle, sessionId }]),
    ...(files.some(({ name }) => name === TITLE_FILE) ? [logOf(TITLE_FILE, () => [{ customTitle }])] : []),
  ],
};
