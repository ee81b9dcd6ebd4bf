import type { Addition, Format, SessionFile } from '../../session/adapter.ts';
import { lastBranch } from '../../session/branch.ts';
import { endingWith, transcriptIn } from '../../session/note.ts';
import { isAside } from './filter.ts';
import { LINKS } from './layout.ts';

/** A log in the first format has no ids, and takes entries without. */
function entryAfter(log: SessionFile, { id, sessionId, time }: Addition): object {
  const [leaf] = lastBranch(log, LINKS);
  const links = leaf !== undefined && leaf !== sessionId && { id: id.slice(0, 8), parentId: leaf };
  return { ...links, timestamp: new Date(time).toISOString() };
}

export const handOver: Pick<Format, 'cut' | 'writeNote' | 'writeTitle'> = {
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
