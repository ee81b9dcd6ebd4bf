import { type Dialect, eachOf } from '../../session/tools.ts';

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', args: { directory: 'workdir' } },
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
