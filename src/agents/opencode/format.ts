import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { findUndone, referencesByName } from '../../session/pruning.ts';
import { dialect } from './dialect.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { originalId } from './ids.ts';
import { readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(
    // What the terminal draws for a tool's result and a turn's changes.
    /^(part\.data\.state\.metadata\.(preview|display|filediff|files)|message\.data\.summary\.diffs)$/,
  ),
  filter: filterSession,
  vocabulary,
  identify: () => (record) => (record.text('type') === 'message' ? originalId(record.text('id') ?? '') : undefined),
  isUnfinished: (record) =>
    record.get('data')?.text('role') === 'assistant' && !record.get('data')?.get('time')?.get('completed'),
  findDeadBranches: findUndone,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
