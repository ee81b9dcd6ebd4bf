import type { Format } from '../../session/adapter.ts';
import { referencesByName } from '../../session/pruning.ts';
import { findDeadBranches, readConversation, writeConversation } from './conversation.ts';
import { dialect } from './dialect.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { isConversation } from './records.ts';

export const format: Format = {
  filter: filterSession,
  identify: () => (record) =>
    isConversation(record) ? ['type', 'id', 'callId'].map((key) => record.text(key)).join('/') : undefined,
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
