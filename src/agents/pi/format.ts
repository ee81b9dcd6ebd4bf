import type { Format } from '../../session/adapter.ts';
import { dialect } from './dialect.ts';
import { filterSession, identify } from './filter.ts';
import { handOver } from './hand-over.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  filter: filterSession,
  identify,
  findDeadBranches,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
