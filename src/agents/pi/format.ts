import type { Format } from '../../session/adapter.ts';
import { dialect } from './dialect.ts';
import { filterSession, identify } from './filter.ts';
import { handOver } from './hand-over.ts';
import { BELOW } from './layout.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  filter: filterSession,
  vocabulary,
  // An extension names a run's folder, or its log, in the result that it gives.
  referencesTo: ({ name }) => (name.startsWith(BELOW) ? [name.split('/')[1].replace(/\.jsonl$/, '')] : undefined),
  identify,
  findDeadBranches,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
