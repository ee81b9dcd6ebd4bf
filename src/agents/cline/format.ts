import type { Format } from '../../session/adapter.ts';
import { BLOCK_KEYS, blocksOf, filterSession, isSummary, nameOf } from './filter.ts';
import { readConversation } from './read.ts';
import { dialect, textBlock, writeConversation } from './write.ts';

const known = new Set([...BLOCK_KEYS.keys(), 'thinking', 'redacted_thinking', 'media']);

export const format: Format = {
  // Which model answered, and at what cost.
  harmlessState: /^(record|compaction\.messages)\.(metrics|modelInfo)$/,
  // Every record is a message, so what a later version can add is a kind of block.
  vocabulary: {
    known,
    kindOf: (record) =>
      blocksOf(record)
        .map((block) => block.text('type'))
        .find((type) => type && !known.has(type)),
  },
  filter: filterSession,
  identify: () => nameOf,
  readConversation,
  writeConversation,
  dialect,
  cut: {
    isHeader: (record) => record.text('type') === 'session',
    isSummary: (record) => record.text('type') === 'compaction' || isSummary(record),
  },
  writeNote: (_log, { text, id, time }) => [
    { id, role: 'user', content: [textBlock(text)], ts: Math.round(time), metadata: { userRunSpan: 0 } },
  ],
  mcpTools: /"name":"(?!mcp__)([\w-]+?)__[\w-]+"/g,
};
