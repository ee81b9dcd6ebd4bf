import { type Dialect, eachOf } from '../../session/tools.ts';

const shifted = (input: Record<string, unknown>, by: number): Record<string, unknown> =>
  typeof input.offset === 'number' ? { ...input, offset: Math.max(0, input.offset + by) } : input;

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'run_shell_command' },
    {
      tool: 'read',
      name: 'read_file',
      args: { path: 'file_path' },
      // Qwen Code counts lines from 0.
      read: (input) => shifted(input, 1),
      write: (input) => shifted(input, -1),
    },
    { tool: 'write', name: 'write_file', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'edit',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'replace_all' },
    },
    { tool: 'search', name: 'grep_search', args: { include: 'glob' } },
    { tool: 'find', name: 'glob' },
    {
      tool: 'todo',
      name: 'todo_write',
      write: ({ todos }) => ({
        todos: eachOf(todos, ({ content, status }, index) => ({ id: String(index + 1), content, status })),
      }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user_question' },
    { tool: 'subagent', name: 'agent' },
    { tool: 'subagent', name: 'task' },
  ],
};
