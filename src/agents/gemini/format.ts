import type { Json } from '../../jsonl/json.ts';
import type { Format } from '../../session/adapter.ts';
import { words } from '../../session/filtering.ts';
import { endingWith, transcriptIn } from '../../session/note.ts';
import { referencesByName } from '../../session/pruning.ts';
import { withHeader } from '../../session/stores/landing.ts';
import { dialect, findDeadBranches, readConversation, writeConversation } from './conversation.ts';
import { filterSession, isSummary } from './filter.ts';
import { identify, idsIn, operationOf } from './log.ts';

const removes = (record: Json): boolean => idsIn(record.get('$patch'), 'removeIds').length > 0;

/** A resume writes earlier messages again, so each goes by the turn in which it first stood. */
function mend(): (record: Json, stays: boolean) => boolean {
  const verdicts = new Map<string | undefined, boolean>();
  return (record, stays) => {
    const operation = operationOf(record);
    // The filter takes out what a patch says of messages that are gone.
    if (operation !== 'message') return stays || (operation === 'patch' && !removes(record));
    const id = record.text('id');
    if (!verdicts.has(id)) verdicts.set(id, stays);
    return verdicts.get(id) as boolean;
  };
}

export const format: Format = {
  filter: filterSession,
  vocabulary: { kindOf: (record) => record.text('type'), known: words('user gemini info error warning') },
  identify,
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,

  cut: {
    isHeader: (record) => operationOf(record) === 'header',
    isTitle: (record) => operationOf(record) === 'set',
    isSummary: (record) => isSummary(record) || removes(record),
    mend,
  },

  writeNote: (_log, { text, id, time }) => [
    { id, timestamp: new Date(time).toISOString(), type: 'user', content: [{ text }] },
  ],

  writeTitle(files, { text: summary }) {
    const log = withHeader(transcriptIn(files), (header) => header.set('summary', summary));
    return [endingWith(log, [{ $set: { summary } }])];
  },

  mcpTools: /"name":"mcp_([\w-]+)"/g,
};
