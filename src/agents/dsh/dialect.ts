import { type Dialect, eachOf } from '../../session/tools.ts';

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', args: { directory: 'workdir' } },
    { tool: 'read', name: 'read', args: { path: 'file_path' } },
    { tool: 'write', name: 'write', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'edit',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'replace_all' },
    },
    { tool: 'search', name: 'grep' },
    { tool: 'find', name: 'glob' },
    {
      tool: 'todo',
      name: 'todo_write',
      write: ({ todos }) => ({ todos: eachOf(todos, ({ content, status }) => ({ content, status })) }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user_question' },
    { tool: 'subagent', name: 'subagent' },
  ],
};
