import { type Dialect, eachOf } from '../../session/tools.ts';

const firstLine = ({ start_line }: Record<string, unknown>): number => Number(start_line) || 1;

export const dialect: Dialect = {
  window: 1_048_576,
  continues: true,
  tools: [
    { tool: 'shell', name: 'run_shell_command', args: { directory: 'dir_path' } },
    {
      tool: 'read',
      name: 'read_file',
      args: { path: 'file_path', offset: 'start_line' },
      read: ({ end_line, ...input }) =>
        end_line ? { ...input, limit: Number(end_line) - firstLine(input) + 1 } : input,
      write: ({ limit, ...input }) => (limit ? { ...input, end_line: firstLine(input) + Number(limit) - 1 } : input),
    },
    { tool: 'write', name: 'write_file', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'replace',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'allow_multiple' },
    },
    { tool: 'search', name: 'grep_search', args: { path: 'dir_path', include: 'include_pattern' } },
    { tool: 'search', name: 'search_file_content', args: { path: 'dir_path' } },
    { tool: 'find', name: 'glob', args: { path: 'dir_path' } },
    {
      tool: 'todo',
      name: 'write_todos',
      read: ({ todos }) => ({ todos: eachOf(todos, ({ description, status }) => ({ content: description, status })) }),
      write: ({ todos }) => ({ todos: eachOf(todos, ({ content, status }) => ({ description: content, status })) }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user' },
    { tool: 'subagent', name: 'invoke_agent' },
  ],
};
