import type { Format } from '../../session/adapter.ts';
import { logOf } from '../../session/files.ts';
import { endingWith, transcriptIn } from '../../session/note.ts';
import { treeOf } from './read.ts';

const TITLE_FILE = 'custom-title.json';

export const handOver: Pick<Format, 'cut' | 'writeNote' | 'writeTitle'> = {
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
      parentUuid: treeOf(log).leaf ?? null,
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
