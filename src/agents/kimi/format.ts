import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { referencesByName } from '../../session/pruning.ts';
import { filterSession } from './filter.ts';
import { MAIN, subagentOf } from './layout.ts';
import { readConversation } from './read.ts';
import { COMPACTION, nameOf, opensTurn } from './records.ts';
import { findDeadBranches } from './undo.ts';
import { vocabulary } from './vocabulary.ts';
import { dialect, textPart, userMessage, writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(
    /^(usage\.record|prompt\.completed|changeNotifier\.snapshot|llm\.tools_snapshot|full_compaction\.\w+)$/,
    // What the terminal draws for a call, and how a step or a turn went.
    /^context\.append_loop_event\.event\.(display|usage|llm\w+|\w+FinishReason|provider|protocol|model|startedAt)$/,
    /^turn\.ended\.(replyModel|modelSteps)$/,
    /^checkpoints\/\w+@v\d+$/,
  ),
  vocabulary,
  filter: filterSession,
  identify: () => nameOf,
  findDeadBranches,
  referencesTo(file, files) {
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
    { ...userMessage(id, textPart(text), { kind: 'injection', variant: 'baton' }), agentId: MAIN, time },
  ],
};
