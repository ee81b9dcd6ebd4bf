import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { logOf } from '../../session/files.ts';
import { words } from '../../session/filtering.ts';
import { lastIn } from '../../session/note.ts';
import { findUndone, referencesByName } from '../../session/pruning.ts';
import { ITEM_TYPES, SHOWN_EVENTS, SHOWN_ITEMS, TURN_EVENTS } from './allowed.ts';
import { filterSession } from './filter.ts';
import { THREAD_FILE } from './layout.ts';
import { readConversation } from './read.ts';
import { identify, kindOf } from './records.ts';
import { dialect, writeConversation } from './write.ts';

const OTHERS = words(`
    session_meta compacted reasoning compaction compaction_summary context_compaction turn_context world_state
    thread_settings_applied thread_rolled_back token_count token_usage_record inter_agent_communication_metadata
    additional_tools tool_search_call tool_search_output undone
  `);

const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('payload')?.get('item')?.text('type') ?? kindOf(record),
  versionOf: (record) => record.get('payload')?.text('cli_version'),
  known: new Set([...ITEM_TYPES, ...SHOWN_EVENTS, ...SHOWN_ITEMS, ...TURN_EVENTS, ...OTHERS]),
};

export const format: Format = {
  harmlessState: anyOf(
    // Counters, and notes on the order of a turn's items.
    /^(event_msg:token_count|token_usage_record)$/,
    /^response_item:\w+\.(metadata\.retained_source|payload\.id)$/,
    /^compacted\.payload\.replacement_history_metadata\.retained_source$/,
  ),
  promptState: anyOf(
    /^(response_item:(message|additional_tools)|world_state)\./,
    /^session_meta\.payload\.base_instructions\./,
    /^compacted\.payload\.(replacement_history|retained_context)\./,
    /\.collaboration_mode\.settings\.developer_instructions$/,
  ),
  filter: filterSession,
  vocabulary,
  identify,
  findDeadBranches: findUndone,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation,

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

  writeTitle: (_files, { text }) => [logOf(THREAD_FILE, () => [{ name: text }])],
};
