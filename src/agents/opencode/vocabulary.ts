import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';

export const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('data')?.text('type') ?? record.text('type'),
  versionOf: (record) => record.text('version'),
  known: words(`
    session message part todo undone v2 text reasoning file tool step-start step-finish snapshot patch agent retry
    compaction subtask
  `),
};
