import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { identifyLinked } from '../../session/chain.ts';
import { referencesByName } from '../../session/pruning.ts';
import { dialect } from './dialect.ts';
import { filterSession, isTitle } from './filter.ts';
import { handOver } from './hand-over.ts';
import { LINKS } from './layout.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(/^system:(ui_telemetry|attribution_snapshot)$/, /^checkpoints\/\w+@v\d+$/),
  filter: filterSession,
  vocabulary,
  identify: () => identifyLinked(LINKS, isTitle),
  findDeadBranches,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
