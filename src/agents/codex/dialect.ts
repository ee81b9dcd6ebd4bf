import { asLine, type Dialect, eachOf } from '../../session/tools.ts';

export const dialect: Dialect = {
  window: 258_400,
  continues: true,
  tools: [
    {
      tool: 'shell',
      name: 'exec_command',
      args: { command: 'cmd', directory: 'workdir' },
      write: ({ description, ...input }) => input,
    },
    { tool: 'shell', name: 'shell_command', args: { directory: 'workdir' } },
    { tool: 'shell', name: 'shell', args: { directory: 'workdir' }, read: asLine },
    { tool: 'shell', name: 'local_shell', args: { directory: 'working_directory' }, read: asLine },
    { tool: 'patch', name: 'apply_patch', args: { patch: 'input' } },
    {
      tool: 'todo',
      name: 'update_plan',
      args: { todos: 'plan' },
      read: ({ plan }) => ({ plan: eachOf(plan, ({ step, status }) => ({ content: step, status })) }),
      write: ({ plan }) => ({
        plan: eachOf(plan, ({ content, status }) => ({
          step: content,
          status: status === 'cancelled' ? 'completed' : status,
        })),
      }),
    },
    { tool: 'question', name: 'request_user_input' },
    { tool: 'subagent', name: 'wait_agent' },
  ],
};
