import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { findUndone, referencesByName } from '../../session/pruning.ts';
import { dialect } from './dialect.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { readConversation } from './read.ts';
import { identify } from './records.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(
    // Counters, and notes on the order of a turn's items.
    /^(event_msg:token_count|token_usage_record)$/,
    /^response_item:\w+\.(metadata\.retained_source|payload\.id)$/,
    /^compacted\.payload\.replacement_history_metadata\.retained_source$/,
  ),
  filter: filterSession,
  vocabulary,
  identify,
  findDeadBranches: findUndone,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
