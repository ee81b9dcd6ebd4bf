import type { Format } from '../../session/adapter.ts';
import { logOf } from '../../session/files.ts';
import { lastIn } from '../../session/note.ts';
import { ABOUT } from './layout.ts';
import { kindOf } from './records.ts';

export const handOver: Pick<Format, 'cut' | 'writeNote' | 'writeTitle'> = {
  cut: {
    isHeader: (record) => record.text('type') === 'session_meta',
    opensTurn: (record) => kindOf(record) === 'task_started',
    isSummary: (record) =>
      /^(context_)?compacted$/.test(kindOf(record)) ||
      record.get('payload')?.get('item')?.text('type') === 'ContextCompaction',
  },

  /** A message in an `external_` tag is context, to Codex and to the filter. */
  writeNote(log, { text, time }) {
    const last = lastIn(log, (record) => record.value('ordinal'));
    const content = [{ type: 'input_text', text: `<external_baton>${text}</external_baton>` }];
    return [
      {
        timestamp: new Date(time).toISOString(),
        ordinal: typeof last === 'number' ? last + 1 : undefined,
        type: 'response_item',
        payload: { type: 'message', role: 'user', content },
      },
    ];
  },

  writeTitle: (_files, { text }) => [logOf(ABOUT, () => [{ name: text }])],
};
