import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';

export const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('message')?.text('role') ?? record.text('type'),
  known: words(`
    session message user assistant toolResult bashExecution system hookMessage thinking_level_change model_change
    usage compaction branch_summary custom label session_info custom_message context_edit
  `),
};
