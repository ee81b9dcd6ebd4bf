import type { Format } from '../../session/adapter.ts';
import { lastIn, transcriptIn } from '../../session/note.ts';
import { withHeader } from '../../session/stores/landing.ts';
import { noteIdAfter } from './ids.ts';
import type { MessageData } from './records.ts';

export const handOver: Pick<Format, 'cut' | 'writeNote' | 'writeTitle' | 'mcpTools'> = {
  // The filter drops the parts of a message that is gone.
  cut: {
    isHeader: (record) => record.text('type') === 'session',
    opensTurn: (record) => record.get('data')?.text('role') === 'user',
    // Like a title, the list of tasks belongs to no one turn.
    isTitle: (record) => record.text('type') === 'todo',
    isSummary: (record) =>
      record.get('data')?.text('type') === 'compaction' || record.get('data')?.value('summary') === true,
  },

  /** The terminal takes its model and agent from the last prompt, so the note repeats them. */
  writeNote(log, { text, id }) {
    const last = lastIn(log, (record) =>
      record.text('type') === 'message' ? { id: record.text('id'), time: record.value('time_created') } : undefined,
    );
    const prompt = lastIn(log, (record) =>
      record.get('data')?.text('role') === 'user' ? (record.value('data') as MessageData) : undefined,
    );
    if (!last?.id || !prompt) return [];
    const message = noteIdAfter(last.id, id);
    const times = { time_created: last.time, time_updated: last.time };
    const data = { role: 'user', time: { created: last.time }, agent: prompt.agent, model: prompt.model };
    const part = { type: 'text', text, synthetic: true };
    return [
      { type: 'message', id: message, ...times, data },
      { type: 'part', id: message.replace('msg', 'prt'), message_id: message, ...times, data: part },
    ];
  },

  writeTitle: (files, { text }) => [withHeader(transcriptIn(files), (session) => session.set('title', text))],

  // Such a tool is named SERVER_TOOL. Few of opencode's own have an underscore.
  mcpTools: /"tool":"(?!apply_patch"|plan_|lsp_|(?:list|read)_mcp_)([a-z\d-]+_[\w-]+)"/gi,
};
