import { type Dialect, inDirectory } from '../../session/tools.ts';

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'Bash', write: inDirectory },
    { tool: 'read', name: 'Read', args: { path: 'file_path' } },
    { tool: 'write', name: 'Write', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'Edit',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'replace_all' },
    },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    { tool: 'todo', name: 'TodoWrite' },
    { tool: 'addTodo', name: 'TaskCreate', args: { content: 'subject' } },
    { tool: 'updateTodo', name: 'TaskUpdate', args: { id: 'taskId', content: 'subject' } },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
  ],
};
