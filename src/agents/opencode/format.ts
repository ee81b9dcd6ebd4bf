import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { words } from '../../session/filtering.ts';
import { lastIn, transcriptIn } from '../../session/note.ts';
import { findUndone, referencesByName } from '../../session/pruning.ts';
import { withHeader } from '../../session/stores/landing.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { filterSession } from './filter.ts';
import type { Product } from './product.ts';
import { readConversation } from './read.ts';
import { type MessageData, noteIdAfter, originalId } from './records.ts';
import { writeConversation } from './write.ts';

const vocabulary: Vocabulary = {
  kindOf: (record) => record.get('data')?.text('type') ?? record.text('type'),
  versionOf: (record) => record.text('version'),
  known: words(`
    session message part todo undone v2 text reasoning file tool step-start step-finish snapshot patch agent retry
    compaction subtask
  `),
};

const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', args: { directory: 'workdir' }, lacks: ['description'] },
    { tool: 'read', name: 'read', args: { path: 'filePath' } },
    { tool: 'write', name: 'write', args: { path: 'filePath' } },
    { tool: 'edit', name: 'edit', args: { path: 'filePath', old: 'oldString', new: 'newString', all: 'replaceAll' } },
    // Only OpenAI's models are offered this one.
    { tool: 'patch', name: 'apply_patch', args: { patch: 'patchText' }, isOnlyRead: true },
    { tool: 'search', name: 'grep' },
    { tool: 'find', name: 'glob' },
    {
      tool: 'todo',
      name: 'todowrite',
      write: ({ todos }) => ({
        todos: eachOf(todos, ({ content, status, priority = 'medium' }) => ({ content, status, priority })),
      }),
    },
    { tool: 'plan', name: 'plan_exit' },
    { tool: 'question', name: 'question' },
    { tool: 'subagent', name: 'task' },
  ],
};

export const formatFor = (product: Product): Format => ({
  harmlessState: anyOf(
    // What the terminal draws for a tool's result and a turn's changes.
    /^(part\.data\.state\.metadata\.(preview|display|filediff|files)|message\.data\.summary\.diffs)$/,
  ),
  filter: filterSession,
  vocabulary,
  identify: () => (record) => (record.text('type') === 'message' ? originalId(record.text('id') ?? '') : undefined),
  isUnfinished: (record) =>
    record.get('data')?.text('role') === 'assistant' && !record.get('data')?.get('time')?.get('completed'),
  findDeadBranches: findUndone,
  referencesTo: referencesByName,
  dialect,
  readConversation,
  writeConversation: (conversation) => writeConversation(conversation, product),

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
});
