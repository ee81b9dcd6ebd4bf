import { patchForEdits } from '../../session/patches.ts';
import { type Dialect, eachOf, inDirectory } from '../../session/tools.ts';

export const dialect: Dialect = {
  window: 200_000,
  callPrefix: 'toolu_',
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
    {
      tool: 'patch',
      name: 'MultiEdit',
      isOnlyRead: true,
      read: ({ file_path, edits }) => ({
        patch: patchForEdits(
          file_path,
          eachOf(edits, (edit) => ({ old: edit.old_string, new: edit.new_string })),
        ),
      }),
    },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    {
      tool: 'todo',
      name: 'TodoWrite',
      write: ({ todos }) => ({
        todos: eachOf(todos, ({ content, status }) => ({
          content,
          status: status === 'cancelled' ? 'completed' : status,
          activeForm: content,
        })),
      }),
    },
    { tool: 'addTodo', name: 'TaskCreate', args: { content: 'subject' } },
    { tool: 'updateTodo', name: 'TaskUpdate', args: { id: 'taskId', content: 'subject' } },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
    { tool: 'subagent', name: 'Task' },
  ],
};
