import type { Format } from '../../session/adapter.ts';
import { dialect } from './dialect.ts';
import { nameOf } from './events.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { readConversation } from './read.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: /^session\.storedFormat$/,
  filter: filterSession,
  identify: () => nameOf,
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
