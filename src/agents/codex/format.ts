import type { Format } from '../../session/adapter.ts';
import { findUndone, referencesByName } from '../../session/pruning.ts';
import { filterSession } from './filter.ts';
import { readConversation } from './read.ts';
import { identify } from './records.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  filter: filterSession,
  identify,
  findDeadBranches: findUndone,
  referencesTo: referencesByName,
  readConversation,
  writeConversation,
};
