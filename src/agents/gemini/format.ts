import type { Format } from '../../session/adapter.ts';
import { referencesByName } from '../../session/pruning.ts';
import { dialect } from './dialect.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { identify } from './log.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  filter: filterSession,
  vocabulary,
  identify,
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
