import type { Addition, Format, SessionFile } from '../../session/adapter.ts';
import { lastBranch } from '../../session/branch.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { endingWith, transcriptIn } from '../../session/note.ts';
import { dialect, findDeadBranches, readConversation, writeConversation } from './conversation.ts';
import { filterSession, identify, isAside } from './filter.ts';
import { LINKS, SUBAGENTS } from './layout.ts';

const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('message')?.text('role') ?? record.text('type'),
  known: words(`
    session message user assistant toolResult bashExecution system hookMessage thinking_level_change model_change
    usage compaction branch_summary custom label session_info custom_message context_edit
  `),
};

/** A log in the first format has no ids, and takes entries without. */
function entryAfter(log: SessionFile, { id, sessionId, time }: Addition): object {
  const [leaf] = lastBranch(log, LINKS);
  const links = leaf !== undefined && leaf !== sessionId && { id: id.slice(0, 8), parentId: leaf };
  return { ...links, timestamp: new Date(time).toISOString() };
}

export const format: Format = {
  promptState: /^(message\.message|compaction\.systemMessage)\.(sections|content)(\.|$)/,
  filter: filterSession,
  vocabulary,
  // An extension names a run's folder, or its log, in the result that it gives.
  referencesTo: ({ name }) => (name.startsWith(SUBAGENTS) ? [name.split('/')[1].replace(/\.jsonl$/, '')] : undefined),
  identify,
  findDeadBranches,
  dialect,
  readConversation,
  writeConversation,

  cut: {
    links: LINKS,
    isHeader: (record) => record.text('type') === 'session',
    isTitle: isAside,
    isSummary: (record) => /^(compaction|branch_summary|context_edit)$/.test(record.text('type') ?? ''),
  },

  /** As an extension's hidden message, which the filter drops. */
  writeNote: (log, note) => [
    { type: 'custom_message', ...entryAfter(log, note), customType: 'baton.note', content: note.text, display: false },
  ],

  writeTitle(files, title) {
    const log = transcriptIn(files);
    return [endingWith(log, [{ type: 'session_info', ...entryAfter(log, title), name: title.text }])];
  },
};
