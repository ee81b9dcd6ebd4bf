import { patchForEdits } from '../../session/patches.ts';
import { type Dialect, eachOf, inDirectory } from '../../session/tools.ts';

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', write: ({ description, ...input }) => inDirectory(input) },
    { tool: 'read', name: 'read' },
    { tool: 'write', name: 'write' },
    {
      tool: 'edit',
      name: 'edit',
      args: { old: 'oldText', new: 'newText' },
      read: ({ edits, ...input }) => (Array.isArray(edits) && edits.length === 1 ? { ...input, ...edits[0] } : input),
      write: ({ path, oldText, newText }) => ({ path, edits: [{ oldText, newText }] }),
    },
    {
      tool: 'patch',
      name: 'edit',
      isOnlyRead: true,
      read: ({ path, edits }) => ({
        patch: patchForEdits(
          path,
          eachOf(edits, ({ oldText, newText }) => ({ old: oldText, new: newText })),
        ),
      }),
    },
    { tool: 'search', name: 'grep', args: { include: 'glob' } },
    { tool: 'find', name: 'find' },
  ],
};
