import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { lastIn } from '../../session/note.ts';
import { inlineAssets } from './assets.ts';
import { filterSession } from './filter.ts';
import { readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { dialect, writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(
    /^(assistant\.turn_(start|end)|session\.(usage_record|usage_checkpoint|shutdown|info|warning|error))$/,
    // Copilot builds its system prompt anew, and never replays this copy.
    /^system\.message$/,
    /^tool\.execution_(start|complete)\.data\.(toolTelemetry|shellToolInfo|shellExecution|fileEdits|model|rte|turnId)$/,
    /^(user|assistant)\.message\.data\.(delivery|supportedNativeDocumentMimeTypes|turnId|rte|apiCallId)$/,
    /^summaries\/[^/]+\.md$/,
  ),
  vocabulary,
  filter: filterSession,
  identify: () => (event) => (event.text('type') === 'session.start' ? undefined : event.text('id')),
  readConversation,
  writeConversation,
  dialect,
  cut: {
    links: { id: 'id', parent: 'parentId' },
    isHeader: (event) => event.text('type') === 'session.start',
    mend: inlineAssets,
    isSummary: (event) => /^session\.(compaction_|context_cleared)/.test(event.text('type') ?? ''),
  },
  writeNote(log, { text, id, time }) {
    const parentId = lastIn(log, (event) => event.text('id')) ?? null;
    return [
      {
        type: 'user.message',
        data: { content: text, source: 'baton' },
        id,
        timestamp: new Date(time).toISOString(),
        parentId,
      },
    ];
  },
  mcpTools: /"mcpServerName":"([^"\\]+)"/g,
};
