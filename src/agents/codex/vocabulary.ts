import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { ITEM_TYPES, SHOWN_EVENTS, SHOWN_ITEMS, TURN_EVENTS } from './allowed.ts';
import { kindOf } from './records.ts';

const OTHERS = words(`
    session_meta compacted reasoning compaction compaction_summary context_compaction turn_context world_state
    thread_settings_applied thread_rolled_back token_count token_usage_record inter_agent_communication_metadata
    additional_tools tool_search_call tool_search_output undone
  `);

export const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('payload')?.get('item')?.text('type') ?? kindOf(record),
  versionOf: (record) => record.get('payload')?.text('cli_version'),
  known: new Set([...ITEM_TYPES, ...SHOWN_EVENTS, ...SHOWN_ITEMS, ...TURN_EVENTS, ...OTHERS]),
};
