import { type Adapter, TRANSCRIPT } from '../../session/adapter.ts';
import { itemFormat, itemLog } from '../../session/item-log.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { dataDir } from './layout.ts';
import { entriesIn } from './read.ts';
import { list, openTranscript } from './store.ts';

const STATUSES: Record<string, string> = { 'not-started': 'pending', 'in-progress': 'in_progress' };

const dialect: Dialect = {
  tools: [
    {
      tool: 'shell',
      name: 'run_in_terminal',
      read: ({ command, explanation }) => ({ command, description: explanation }),
    },
    {
      tool: 'read',
      name: 'read_file',
      read: ({ filePath, startLine, endLine, offset = startLine, limit }) => ({
        path: filePath,
        offset,
        limit: limit ?? (Number(endLine) - Number(offset) + 1 || undefined),
      }),
    },
    { tool: 'write', name: 'create_file', args: { path: 'filePath' } },
    {
      tool: 'edit',
      name: 'replace_string_in_file',
      read: ({ filePath, oldString, newString }) => ({ path: filePath, old: oldString, new: newString }),
    },
    { tool: 'patch', name: 'apply_patch', read: ({ input }) => ({ patch: input }) },
    {
      tool: 'search',
      name: 'grep_search',
      read: ({ query, includePattern }) => ({ pattern: query, include: includePattern }),
    },
    { tool: 'find', name: 'file_search', read: ({ query }) => ({ pattern: query }) },
    {
      tool: 'todo',
      name: 'manage_todo_list',
      read: ({ todoList }) => ({
        todos: eachOf(todoList, ({ title, status }) => ({ content: title, status: STATUSES[`${status}`] ?? status })),
      }),
    },
    { tool: 'subagent', name: 'runSubagent' },
  ],
};

export const adapter: Adapter<LogSession> = {
  name: 'vscode',
  label: 'VS Code Copilot Chat',
  support: {
    version: 'data version 3',
    realAgent: false,
    limits: [
      'Only read: a session is continued in another agent, with --to.',
      'VS Code was not run. The format follows its source code and public readers.',
    ],
  },
  store: {
    dataDir,
    extras: [],
    list,
    files: (_host, { path }) => [itemLog(TRANSCRIPT, () => entriesIn(path))],
    openTranscript,
  },
  format: itemFormat(dialect),
};
