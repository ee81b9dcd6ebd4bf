import type { Format } from '../../session/adapter.ts';
import { endingWith, lastIn, transcriptIn } from '../../session/note.ts';
import { referencesByName } from '../../session/pruning.ts';
import { dialect, findDeadBranches, readConversation, writeConversation } from './conversation.ts';
import { filterSession } from './filter.ts';
import { CONVERSATION, isConversation, LINKS, partOf, TITLE_KEYS } from './records.ts';

export const format: Format = {
  filter: filterSession,
  vocabulary: {
    kindOf: (record) => record.text('type'),
    known: new Set([...CONVERSATION, ...TITLE_KEYS.keys(), 'reasoning', 'file-history-snapshot']),
  },
  identify: () => (record) =>
    isConversation(record) ? ['type', 'id', 'callId'].map((key) => record.text(key)).join('/') : undefined,
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,

  cut: {
    links: LINKS,
    isTitle: (record) => TITLE_KEYS.has(record.text('type') ?? ''),
    isSummary: (record) => record.text('type') === 'message' && partOf(record) === 'summary',
  },

  writeNote: (log, { text, id, sessionId, project, time }) => [
    {
      id,
      parentId: lastIn(log, (record) => (isConversation(record) ? record.text(LINKS.id) : undefined)),
      timestamp: time,
      type: 'message',
      role: 'user',
      content: [{ type: 'input_text', text }],
      providerData: { isMeta: true },
      sessionId,
      cwd: project,
    },
  ],

  writeTitle: (files, { text: customTitle, sessionId, project: cwd, time: timestamp }) => [
    endingWith(transcriptIn(files), [{ timestamp, type: 'custom-title', customTitle, sessionId, cwd }]),
  ],
};
